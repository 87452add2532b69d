"""Short vectors that move little when an image is cropped, so that a copy lies near its original."""

from functools import cache
from pathlib import Path

import numpy as np

from groundset.filters.duplicates.sampling import (
    apply_to_both_axes,
    blur,
    gaussian_weights,
    pixel_centres,
    standardise,
)

DIMENSIONS = 64
LENGTH = 256
"""The length of every descriptor, before its parts are rounded to bytes."""

PROJECTION = Path(__file__).with_name("projection.npy")
"""The weights of each feature and then a row of offsets, from `benchmarks/fit_copy_projection.py`."""


def describe(records: np.ndarray) -> np.ndarray:
    projection = _projection()
    vectors = features(records) @ projection[:-1] + projection[-1]
    vectors *= LENGTH / np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors.round().clip(-127, 127).astype(np.int8)


def features(records: np.ndarray) -> np.ndarray:
    """How much of each tone, colour, slope and ridge there is in each of a few broad regions."""
    grey = standardise(records["grey"].astype(np.float32))
    coarse = blur(grey, 1.2, side=16)
    colour = (records["colour"].astype(np.float32) - 128) / 16
    blue, red = colour[:, 0], colour[:, 1]
    amounts = [
        np.maximum(1 - np.abs(coarse - tone) / 0.7, 0) for tone in (-1.75, -1.05, -0.35, 0.35, 1.05, 1.75)
    ]
    signed = [blue, red, blue + red, blue - red]
    for image, step in ((coarse, 1), (blur(grey, 0.7), 1)):
        centre = image[:, step:-step, step:-step]
        for before, after in _opposite_neighbours(image):
            if image is coarse:
                signed += [after - before, after + before - 2 * centre]
            else:
                amounts.append(np.abs(after + before - 2 * centre))
    pooled = [_pool(amount) for amount in amounts]
    for values in signed:
        positive = _pool(np.maximum(values, 0))
        pooled += [positive, positive - _pool(values)]
    return np.sqrt(np.concatenate(pooled, axis=1) + 0.02)


def _opposite_neighbours(images: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The pixels on either side of each inner pixel: across, down, and along the two diagonals."""
    low, mid, high = slice(None, -2), slice(1, -1), slice(2, None)
    return [
        (images[:, mid, low], images[:, mid, high]),
        (images[:, low, mid], images[:, high, mid]),
        (images[:, low, low], images[:, high, high]),
        (images[:, low, high], images[:, high, low]),
    ]


def _pool(images: np.ndarray) -> np.ndarray:
    return apply_to_both_axes(_regions(images.shape[-1]), images).reshape(len(images), -1)


@cache
def _regions(length: int) -> np.ndarray:
    """Four overlapping windows that fade towards the edges, which a crop may take."""
    windows = gaussian_weights(np.linspace(0.14, 0.86, 4), 0.15, length) * np.sin(
        np.pi * pixel_centres(length)
    )
    return windows / windows.sum(axis=1, keepdims=True)


@cache
def _projection() -> np.ndarray:
    return np.load(PROJECTION).astype(np.float32)
