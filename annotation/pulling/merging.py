"""Merges several annotators' votes on a query, and measures how far they agree."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import numpy as np
from scipy.optimize import linear_sum_assignment

from groundset.annotated import AnnotatedQuery
from groundset.annotation.pulling.votes import Vote
from groundset.boxes import iou
from groundset.records import Box

SAME_OBJECT_IOU = 0.5


@dataclass(frozen=True)
class Comparison:
    """Two annotators' votes on one query."""

    same_presence: bool
    agreement: float  # the share of their boxes that match, or 1 where both said "absent"
    matched_ious: list[float]


def compare_pairs(votes: Sequence[Vote]) -> list[Comparison]:
    comparisons = []
    for first, second in combinations((vote.boxes for vote in votes), 2):
        ious = [iou(first[row], second[column]) for row, column in _matches(first, second)]
        agreement = 2 * len(ious) / (len(first) + len(second)) if first or second else 1.0
        comparisons.append(Comparison(bool(first) == bool(second), agreement, ious))
    return comparisons


def merge_votes(votes: Sequence[Vote], comparisons: Sequence[Comparison]) -> AnnotatedQuery | None:
    """What most annotators said, or None if the wording, the presence or any object has no majority."""
    [((query, present), count)] = Counter((vote.query, bool(vote.boxes)) for vote in votes).most_common(1)
    if 2 * count <= len(votes):
        return None
    majority = [vote for vote in votes if (vote.query, bool(vote.boxes)) == (query, present)]
    objects = _group_by_object([vote.boxes for vote in majority])
    boxes = tuple(_mean_box(drawn) for drawn in objects if 2 * len(drawn) > count)
    if present and (not boxes or any(2 * len(drawn) == count for drawn in objects)):
        return None
    origins = {vote.origin for vote in majority}
    return AnnotatedQuery(
        text=query.text,
        start=query.start,
        end=query.end,
        boxes=boxes,
        absent=not present,
        origin=origins.pop() if len(origins) == 1 else "corrected",
        annotators=len(votes),
        agreement=fmean(pair.agreement for pair in comparisons) if comparisons else None,
    )


def _group_by_object(answers: Sequence[Sequence[Box]]) -> list[list[Box]]:
    """Each group has at most one box from each annotator."""
    objects: list[list[Box]] = []
    for boxes in sorted(map(sorted, answers)):  # the result must not depend on who submitted first
        homes = dict(_matches(boxes, [_mean_box(drawn) for drawn in objects]))
        for index, box in enumerate(boxes):
            if index in homes:
                objects[homes[index]].append(box)
            else:
                objects.append([box])
    return objects


def _matches(first: Sequence[Box], second: Sequence[Box]) -> list[tuple[int, int]]:
    if not first or not second:
        return []
    overlaps = np.array([[iou(one, other) for other in second] for one in first])
    overlaps[overlaps < SAME_OBJECT_IOU] = 0
    pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
    return [(row, column) for row, column in pairs if overlaps[row, column]]


def _mean_box(boxes: Sequence[Box]) -> Box:
    x1, y1, x2, y2 = map(fmean, zip(*boxes, strict=True))
    return x1, y1, x2, y2
