"""Finds the part that two thumbnails share, for many pairs at once.

A crop is a 2 x 2 array: top and bottom, then left and right. A positive share is cut from the first image
to reach the shared part, and a negative one from the second.
"""

from functools import cache

import numpy as np

from groundset.filters.duplicates.sampling import gaussian_weights, pixel_centres, standardise

_MOST_CROPPED = 0.14
_PHASES = 2048


def shared_parts(
    first: np.ndarray, second: np.ndarray, crops: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """What the two images of each pair share, resampled to `side` pixels."""
    return _cut(first, np.maximum(crops, 0), side), _cut(second, np.maximum(-crops, 0), side)


def improve_crops(
    first: np.ndarray, second: np.ndarray, crops: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """One Gauss-Newton step at `side` pixels: the new crops, and the share of variance they should leave."""
    one, other = map(standardise, shared_parts(first, second, crops, side))
    slope, reach = _slope_and_reach(side)
    mean = (one + other) / 2
    down, across = slope @ mean, mean @ slope.T
    terms = np.empty((len(crops), 5, side, side), np.float32)
    np.multiply(down[:, None], reach[:, :, None], out=terms[:, :2])
    np.multiply(across[:, None], reach[:, None, :], out=terms[:, 2:4])
    np.subtract(other, one, out=terms[:, 4])
    flat = terms.reshape(len(crops), 5, side * side)
    products = flat @ flat.transpose(0, 2, 1) / side**2
    # The damping holds still an edge that the picture says nothing about.
    step = np.linalg.solve(products[:, :4, :4] + 0.01 * np.eye(4, dtype=np.float32), products[:, :4, 4:])[
        ..., 0
    ]
    left = products[:, 4, 4] - (step * products[:, :4, 4]).sum(axis=1)
    return (crops + step.reshape(-1, 2, 2)).clip(-_MOST_CROPPED, _MOST_CROPPED), left


def _cut(images: np.ndarray, margins: np.ndarray, side: int) -> np.ndarray:
    centres = margins[..., :1] + (1 - margins[..., :1] - margins[..., 1:]) * pixel_centres(side)
    weights = _kernels(images.shape[-1], side).take((centres * _PHASES).astype(np.intp), axis=0)
    return weights[:, 0] @ images @ weights[:, 1].transpose(0, 2, 1)


@cache
def _kernels(length: int, side: int) -> np.ndarray:
    return gaussian_weights(pixel_centres(_PHASES), 0.65 / min(side, length), length)


@cache
def _slope_and_reach(side: int) -> tuple[np.ndarray, np.ndarray]:
    """The matrix that differentiates, and how far each pixel moves when either edge is cropped."""
    centres = pixel_centres(side)
    return np.gradient(np.eye(side, dtype=np.float32), 1 / side, axis=0) * 1.15, np.stack(
        [1 - centres, -centres]
    )
