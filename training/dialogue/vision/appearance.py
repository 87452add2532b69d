"""What a box looks like, as a unit vector, for any grounder."""

import cv2
import numpy as np

_SIDE = 24
_BANDS = 3  # a person's head, coat and legs
_LEVELS = 6


def colour_histograms(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """For each band of each box, weighted to its middle. The dot product is Bhattacharyya's coefficient."""
    steps = (np.arange(_SIDE) + 0.5) / _SIDE
    xs, ys = (
        (boxes[:, [axis]] + steps * (boxes[:, [axis + 2]] - boxes[:, [axis]]))
        .astype(int)
        .clip(0, pixels.shape[1 - axis] - 1)
        for axis in (0, 1)
    )
    samples = pixels[ys[:, :, None], xs[:, None]].reshape(-1, _SIDE, 3)
    lab = cv2.cvtColor(samples, cv2.COLOR_RGB2Lab).reshape(len(boxes), _SIDE, _SIDE, 3)
    # Most colours are dull, so the steps are finest near grey.
    hues = np.digitize(lab[..., 1:], 128 + np.array([-12, -3, 3, 10, 24]))
    bins = np.arange(len(boxes))[:, None, None] * _BANDS + (steps * _BANDS).astype(int)[:, None]
    for level in (lab[..., 0].astype(int) * _LEVELS // 256, hues[..., 0], hues[..., 1]):
        bins = bins * _LEVELS + level
    weights = np.broadcast_to(np.sin(np.pi * steps) ** 2, bins.shape)
    counts = np.bincount(bins.ravel(), weights.ravel(), len(boxes) * _BANDS * _LEVELS**3)
    return unit(np.sqrt(counts.reshape(len(boxes), -1)))


def unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)).astype(np.float32)
