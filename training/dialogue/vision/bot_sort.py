"""Ultralytics' BoT-SORT, matching by appearance where boxes have moved too far to overlap."""

from typing import Any

import numpy as np

from groundset.training.dialogue.vision.library import BOTSORT, library_settings
from groundset.training.dialogue.vision.views import overlaps

_SECONDS_LOST = 15  # after which a track ends, unless the library's 30 frames end it sooner
_LOST = 0.1  # what a match costs a lost track, so that it takes no box from one that was just seen
_UNLIKE = 0.35  # the distance in appearance that rules a match out
_SPEED = 1.5  # how far a thing may move in a second, in its own longer sides
_JITTER = 0.3
_RESIZED = 0.7  # the change of a side's logarithm that rules a match out
_LOOKS = 2.0  # the weight of appearance beside overlap
_BY_LOOKS = 0.35  # what a match without overlap costs at best


class _KnownMotion:
    """Stands in for the library's estimate of the camera's motion, which the engine has already made."""

    method = "known"

    def __init__(self, motion: np.ndarray) -> None:
        self._motion = motion

    def apply(self, *_: object) -> np.ndarray:
        return self._motion


class SparseBotSort(BOTSORT):
    """The library consults appearance only where boxes overlap by half: at one frame a second, seldom."""

    def __init__(self) -> None:
        super().__init__(library_settings(with_reid=True))
        self._seconds = 0.0

    def expect(self, seconds: float, motion: np.ndarray) -> None:
        """Says how much later the next frame is, and how the camera has moved."""
        self._seconds, self.gmc = seconds, _KnownMotion(motion)  # type: ignore[assignment]
        self.max_frames_lost = min(self.args.track_buffer, max(_SECONDS_LOST / max(seconds, 0.01), 3))

    def get_dists(self, tracks: list[Any], detections: list[Any]) -> np.ndarray:
        if not tracks or not detections:
            return np.zeros((len(tracks), len(detections)))
        expected, found = (np.array([one.xyxy for one in group]) for group in (tracks, detections))
        before, after = ((boxes[:, 2:] - boxes[:, :2]).clip(1) for boxes in (expected, found))
        unlike = 1 - np.inner([one.smooth_feat for one in tracks], [one.curr_feat for one in detections])
        unseen = np.array([self.frame_id - one.frame_id for one in tracks])
        reach = before.max(1) * (_JITTER + _SPEED * (unseen * self._seconds).clip(max=1))
        moved = np.linalg.norm((expected[:, :2] + before / 2)[:, None] - (found[:, :2] + after / 2), axis=-1)
        resized = np.abs(np.log(before)[:, None] - np.log(after)).max(-1)
        changed = np.linalg.norm([unlike / _UNLIKE, moved / reach[:, None], resized / _RESIZED], axis=0)
        costs = np.minimum(1 - overlaps(expected, found) + _LOOKS * unlike, _BY_LOOKS + changed / 2)
        return costs + _LOST * (unseen > 1)[:, None]
