"""Fits the projection that turns a thumbnail's features into a descriptor.

    python -m benchmarks.fit_copy_projection ../shared/data

It is a linear discriminant: the directions in which photos differ most from each other, and least from their
own copies. Only Flickr8k's training photos are used. Signatures do not depend on it.
"""

import random
import sys
from pathlib import Path

import numpy as np
import scipy.linalg

from benchmarks import copies
from groundset.filters.duplicates.descriptors import DIMENSIONS, PROJECTION, features
from groundset.filters.duplicates.signature import unpack


def fit(data: Path) -> np.ndarray:
    rng = random.Random(0)
    families = []
    for photo in map(copies.read, copies.flickr_paths(data, "train")):
        edited = [copies.combined(photo, rng), copies.combined(photo, rng), copies.harshest(photo, rng)]
        edited.append(copies.brightened(copies.cropped(photo, rng), rng))
        rows = copies.turned(copies.signatures_of([photo, *edited]))
        families.append(features(unpack(rows)).reshape(8, 1 + len(edited), -1))
    family = np.concatenate(families)
    originals = family[:, 0]
    shifts = (family[:, 1:] - family[:, :1]).reshape(-1, originals.shape[1])
    within = shifts.T @ shifts / len(shifts)
    within += 0.01 * within.diagonal().mean() * np.eye(len(within))
    ratios, directions = scipy.linalg.eigh(np.cov(originals.T), within)
    # Half-way to equal variances, so that the first few directions do not drown the rest.
    weights = directions[:, -DIMENSIONS:] * ratios[-DIMENSIONS:] ** -0.25
    return np.vstack([weights, -originals.mean(axis=0) @ weights])


if __name__ == "__main__":
    np.save(PROJECTION, fit(Path(sys.argv[1])).astype(np.float16))
