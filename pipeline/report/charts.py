"""The numbers behind the report's funnel and histograms."""

import math
from dataclasses import dataclass

import numpy as np

from groundset.filters.gate import Rule
from groundset.pipeline.summary import Counts

BINS = 20


@dataclass(frozen=True)
class Step:
    reason: str | None  # None for the input
    lost: int
    left: int


@dataclass(frozen=True)
class Bar:
    label: str
    passed: int
    failed: int


@dataclass(frozen=True)
class Histogram:
    rule: Rule
    bars: list[Bar]
    threshold: float  # its place along the axis, from 0 to 1
    axis: tuple[str, str]


def funnel(counts: Counts, rules: list[Rule]) -> list[Step]:
    """What each reason takes away: first whatever could not be read, then the gates in their order."""
    gates = [rule.reason for rule in rules]
    steps = [Step(None, 0, counts.rows)]
    for reason in [*(reason for reason in counts.rejected if reason not in gates), *gates]:
        lost = counts.rejected.get(reason, 0)
        steps.append(Step(reason, lost, steps[-1].left - lost))
    return steps


def histogram(rule: Rule, scores: np.ndarray) -> Histogram:
    """The last bar also holds every score beyond it."""
    end: float
    starts: np.ndarray
    if np.issubdtype(scores.dtype, np.integer):
        step = max(math.ceil(2 * rule.limit / BINS), 1)
        starts = np.arange(BINS) * step
        labels = [str(start) if step == 1 else f"{start} to {start + step - 1}" for start in starts]
        end, axis_end = BINS * step, f"{starts[-1]}+"
    else:
        end = min(4 * rule.limit, 1) or 1
        starts = (np.arange(BINS) * end / BINS).round(9)
        labels = [f"{start:.3g} to {start + end / BINS:.3g}" for start in starts]
        axis_end = "1" if end == 1 else f"{end:g}+"
    labels[-1] = f"{starts[-1]:.3g} and over"
    places = np.digitize(scores, starts[1:])
    passes = np.vectorize(rule.passes, [bool])(scores)
    passed, failed = (np.bincount(places[side], minlength=BINS).tolist() for side in (passes, ~passes))
    return Histogram(rule, list(map(Bar, labels, passed, failed)), rule.limit / end, ("0", axis_end))
