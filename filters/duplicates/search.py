"""Which images of a run are copies, and of which."""

import hashlib

import numpy as np

from groundset.filters.duplicates.comparison import are_copies
from groundset.filters.duplicates.descriptors import DIMENSIONS, describe
from groundset.filters.duplicates.neighbours import NeighbourIndex
from groundset.filters.duplicates.signature import SIGNATURE_BYTES, unpack

_CANDIDATES = 4
_BLANK_RANGE = 4  # grey levels; with no more than these, there is nothing to recognise an image by
_SEARCHED_AT_ONCE = 32_768
_BATCH = 256  # thumbnails that stay in the processor's cache


def find_originals(signatures: np.ndarray, fixed: int = 0) -> np.ndarray:
    """For each row, the earlier surviving row that it is a copy of, or -1 if it survives.

    `signatures` is N x `SIGNATURE_BYTES` in order of priority, and may be a memory map. The first `fixed`
    rows always survive. A row is removed only if it matches the survivor itself, so copies never chain.
    """
    if signatures.dtype != np.uint8 or signatures.shape[1:] != (SIGNATURE_BYTES,):
        raise ValueError(
            f"signatures must be uint8, N x {SIGNATURE_BYTES}, not {signatures.dtype}, {signatures.shape}"
        )
    if not 0 <= fixed <= len(signatures):
        raise ValueError(f"fixed must be from 0 to {len(signatures)}, not {fixed}")
    originals = np.full(len(signatures), -1, np.int64)
    if fixed == len(signatures):
        return originals
    repeats, firsts = _find_repeats(signatures)
    descriptors, searchable = _describe_all(signatures)
    searchable[repeats] = False
    rows = np.flatnonzero(searchable)
    if len(queries := rows[np.searchsorted(rows, fixed) :]):
        index = NeighbourIndex(descriptors, rows)
        for start in range(0, len(queries), _SEARCHED_AT_ONCE):
            block = queries[start : start + _SEARCHED_AT_ONCE]
            candidates = index.earlier_neighbours(block, _CANDIDATES)
            for at in range(0, len(block), _BATCH):
                _settle(signatures, block[at : at + _BATCH], candidates[at : at + _BATCH], originals)
    originals[repeats] = _survivors(firsts, originals)
    originals[:fixed] = -1
    return originals


def _find_repeats(signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that equal an earlier row byte for byte, and the first such row for each."""
    digests = (hashlib.sha256(row.tobytes()).digest()[:12] for row in np.asarray(signatures))
    _, firsts, kinds = np.unique(
        np.fromiter(digests, "S12", len(signatures)), return_index=True, return_inverse=True
    )
    firsts = firsts[kinds]
    repeats = np.flatnonzero(firsts != np.arange(len(firsts)))
    return repeats, firsts[repeats]


def _describe_all(signatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's descriptor, and whether it shows anything."""
    descriptors = np.empty((len(signatures), DIMENSIONS), np.int8)
    pictured = np.empty(len(signatures), bool)
    for start in range(0, len(signatures), _BATCH):
        batch = slice(start, start + _BATCH)
        records = unpack(signatures[batch])
        descriptors[batch] = describe(records)
        pictured[batch] = np.ptp(records["grey"], axis=(1, 2)) > _BLANK_RANGE
    return descriptors, pictured


def _settle(signatures: np.ndarray, rows: np.ndarray, candidates: np.ndarray, originals: np.ndarray) -> None:
    """Fills in the originals of `rows`. A row waits until the fate of all its candidates is known."""
    while len(rows):
        waiting = np.isin(candidates, rows).any(axis=1)
        ready, choices = rows[~waiting], candidates[~waiting]
        # A removed candidate stands for its survivor, which a crowd of copies would otherwise hide.
        choices = np.sort(np.where(choices < 0, -1, _survivors(choices, originals)), axis=1)
        asking, rank = np.nonzero(np.diff(choices, axis=1, prepend=-1))
        later, earlier = ready[asking], choices[asking, rank]
        same = are_copies(unpack(signatures[earlier]), unpack(signatures[later]))
        copies, earliest = np.unique(later[same], return_index=True)
        originals[copies] = earlier[same][earliest]
        rows, candidates = rows[waiting], candidates[waiting]


def _survivors(rows: np.ndarray, originals: np.ndarray) -> np.ndarray:
    return np.where(originals[rows] < 0, rows, originals[rows])
