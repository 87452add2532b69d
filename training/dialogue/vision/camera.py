"""How the camera moves from one frame to the next."""

import cv2
import numpy as np
from PIL import Image

from groundset.training.dialogue.vision.library import GMC

STILL = np.eye(2, 3)
_WORKING_SIDE = 320  # optical flow follows a jump of about a quarter of this
_WILDEST_ZOOM = 2


class Camera:
    def __init__(self) -> None:
        self._flow = GMC(downscale=1)

    def motion(self, image: Image.Image) -> np.ndarray:
        """The affine map from the last frame's pixels to this one's, or `STILL` if it cannot be told."""
        self._flow.downscale = max(round(max(image.size) / _WORKING_SIDE), 1)
        try:
            motion = self._flow.apply(np.asarray(image))
        except (cv2.error, AttributeError):  # a frame with nothing to follow
            self._flow.reset_params()
            return STILL
        return motion if 1 / _WILDEST_ZOOM < np.linalg.norm(motion[:, 0]) < _WILDEST_ZOOM else STILL


def moved(boxes: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """Boxes stay upright, and do not swell when the camera rolls."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ motion[:, :2].T + motion[:, 2]
    halves = (boxes[:, 2:] - boxes[:, :2]) / 2 * np.linalg.norm(motion[:, 0])
    return np.c_[centres - halves, centres + halves]
