"""Decides whether two signatures show the same picture."""

import numpy as np

from groundset.filters.duplicates.alignment import improve_crops, shared_parts
from groundset.filters.duplicates.sampling import blur, standardise
from groundset.filters.duplicates.signature import SIDE

# Coarse to fine: the side to align at, and the most variance that a pair may leave and go on.
_STEPS = ((8, 0.3), (8, 0.1), (12, 0.1), (16, 0.1), (24, 0.1), (24, 0.1))


def are_copies(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each pair of records, whether one is a copy of the other."""
    verdicts = np.zeros(len(first), bool)
    pairs = np.arange(len(first))
    one, other = first["grey"].astype(np.float32), second["grey"].astype(np.float32)
    crops = np.zeros((len(pairs), 2, 2), np.float32)
    for side, most_left in _STEPS:
        crops, left = improve_crops(one, other, crops, side)
        if not (close := left <= most_left).all():
            pairs, one, other, crops = pairs[close], one[close], other[close], crops[close]
        if not len(pairs):
            return verdicts
    one, other = map(standardise, shared_parts(one, other, crops, SIDE))
    verdicts[pairs] = np.square(one - other).mean(axis=(1, 2)) < 0.02
    return verdicts
