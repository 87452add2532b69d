"""What each threshold costs: its scores' histogram, and what other values would keep."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from groundset.filters.cascade import image_rules
from groundset.filters.gate import Rule
from groundset.filters.options import GateOptions
from groundset.pipeline.scoring.text_checks import query_rule
from groundset.schemas import DECISIONS

BINS = 20


def rules_in_order(options: GateOptions) -> list[Rule]:
    return [query_rule(options), *image_rules(options)]


@dataclass
class Alternative:
    limit: float
    is_stricter: bool
    images: int = 0  # kept images that it would reject, or rejected ones that would go on to the next gate


class Threshold:
    """Adds up shard by shard. The histogram's last bar also holds every score beyond it."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.rejected = 0
        self.passed, self.failed = np.zeros((2, BINS), int)
        counts = pa.types.is_integer(DECISIONS.field(rule.score).type)
        if counts:
            self.end: float = BINS * max(math.ceil(2 * rule.limit / BINS), 1)
            step: float = max(round(rule.limit / 4), 1)
        else:
            self.end = 4 * rule.limit if rule.limit > 1 else min(4 * rule.limit, 1) or 1
            step = (rule.limit if rule.limit > 1 else min(rule.limit, 1 - rule.limit)) / 4 or 0.05
        self.starts = (np.arange(BINS) * self.end / BINS).round(9)
        limits = {steps: round(rule.limit + steps * step, 6) for steps in (-2, -1, 1, 2)}
        self.alternatives = [
            Alternative(limit, is_stricter=(steps > 0) == rule.is_minimum)
            for steps, limit in limits.items()
            if limit >= 0 and (counts or rule.limit > 1 or limit <= 1)
        ]

    def add(self, scores: np.ndarray, reasons: np.ndarray) -> None:
        """`scores` has NaN where there is none, and `reasons` None for a kept image."""
        known = scores[~np.isnan(scores)]
        places, passes = np.digitize(known, self.starts[1:]), self._passes(known, self.rule.limit)
        self.passed += np.bincount(places[passes], minlength=BINS)
        self.failed += np.bincount(places[~passes], minlength=BINS)
        kept, rejected = scores[np.equal(reasons, np.array(None))], scores[reasons == self.rule.reason]
        self.rejected += len(rejected)
        for other in self.alternatives:
            moved = (
                ~self._passes(kept, other.limit) if other.is_stricter else self._passes(rejected, other.limit)
            )
            other.images += int(moved.sum())

    def _passes(self, scores: np.ndarray, limit: float) -> np.ndarray:
        return scores >= limit if self.rule.is_minimum else scores <= limit
