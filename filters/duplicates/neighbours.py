"""An inverted file: descriptors are grouped into cells, and a search reads only the nearest cells.

Descriptors and centres are small whole numbers, so float32 products are exact whatever BLAS does.
"""

import math

import numpy as np

from groundset.filters.duplicates.descriptors import LENGTH

_PROBES = 48
_BEST_OF_A_CELL = 2
_LEAST_SIMILARITY = 0.7 * LENGTH**2  # a cosine; 99% of copies are above 0.87
_PRODUCTS_AT_ONCE = 2**20


class NeighbourIndex:
    def __init__(self, descriptors: np.ndarray, rows: np.ndarray) -> None:
        """Indexes `rows` of the descriptors, which must be in rising order and at least one."""
        self._descriptors = descriptors
        self._centres = self._find_centres(rows)
        cells = self._nearest_cells(rows, self._centres, 1)[:, 0]
        # Descriptors that are all but equal cannot be spread over cells, and would take quadratic time.
        most = max(1024, 8 * len(rows) // len(self._centres))
        self._members = [rows[group[:most]] for group in _group(cells, len(self._centres))]

    def earlier_neighbours(self, rows: np.ndarray, count: int) -> np.ndarray:
        """For each of `rows`, which rise, the `count` most similar earlier rows; -1 where there are fewer."""
        probes = self._nearest_cells(rows, self._centres, min(_PROBES, len(self._centres)))
        queries = self._descriptors[rows].astype(np.float32)
        found = np.full((probes.size, _BEST_OF_A_CELL), -1)
        scores = np.zeros(found.shape, np.float32)
        for members, visits in zip(self._members, _group(probes.ravel(), len(self._centres)), strict=True):
            settled, end = np.searchsorted(members, [rows[0], rows[-1]])
            if not end or not len(visits):
                continue
            vectors = self._descriptors[members[:end]].astype(np.float32)
            for part in _parts(visits, end):
                asking = part // probes.shape[1]
                similarity = queries[asking] @ vectors.T
                similarity[:, settled:] *= members[settled:end] < rows[asking, None]
                for rank in range(_BEST_OF_A_CELL):
                    best = np.arange(len(part)), similarity.argmax(axis=1)
                    found[part, rank], scores[part, rank] = members[best[1]], similarity[best]
                    similarity[best] = 0
        found[scores < _LEAST_SIMILARITY] = -1
        order = np.argsort(-scores.reshape(len(rows), -1), axis=1, kind="stable")[:, :count]
        return np.take_along_axis(found.reshape(len(rows), -1), order, axis=1)

    def _find_centres(self, rows: np.ndarray) -> np.ndarray:
        """A few rounds of spherical k-means on a sample."""
        count = min(len(rows), 2 * math.isqrt(len(rows)))
        sample = np.random.default_rng(0).choice(rows, min(len(rows), 32 * count), replace=False)
        centres = self._descriptors[sample[:count]].astype(np.float32)
        for _ in range(4):
            np.add.at(centres, self._nearest_cells(sample, centres, 1)[:, 0], self._descriptors[sample])
            centres = np.round(centres * LENGTH / np.linalg.norm(centres, axis=1, keepdims=True).clip(1))
        return centres

    def _nearest_cells(self, rows: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
        nearest = []
        for part in _parts(rows, len(centres)):
            similarity = self._descriptors[part].astype(np.float32) @ centres.T
            if count == 1:
                cells = similarity.argmax(axis=1, keepdims=True)
            else:
                cells = similarity.argpartition(-count, axis=1)[:, -count:]
            nearest.append(np.sort(cells.astype(np.int32), axis=1))
        return np.concatenate(nearest)


def _group(labels: np.ndarray, count: int) -> list[np.ndarray]:
    """For each label below `count`, the positions that have it, in rising order."""
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels, minlength=count).cumsum()[:-1])


def _parts(values: np.ndarray, products_each: int) -> list[np.ndarray]:
    step = max(1, _PRODUCTS_AT_ONCE // products_each)
    return [values[start : start + step] for start in range(0, len(values), step)]
