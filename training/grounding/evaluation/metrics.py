"""Accuracies with confidence intervals, and the trade-off between them."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct
from scipy.stats import binomtest

from groundset.training.data.pictures import image_key
from groundset.training.grounding.calibration import Calibration
from groundset.training.grounding.outcomes import Outcome

_RESAMPLES = 1000
_CURVE_POINTS = 101


class Share(Struct, frozen=True):
    value: float
    low: float  # with `high`, a 95% interval
    high: float
    queries: int

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%}) of {self.queries:,}"


class CurvePoint(Struct, frozen=True):
    threshold: float
    groundable: float
    refused: float


class Metrics(Struct, frozen=True):
    """A share is None where there is no query of its kind."""

    groundable: Share | None  # the best box matches, and a refusal is wrong
    never_refusing: Share | None
    refused: Share | None
    curve: list[CurvePoint]


def measure(outcomes: Sequence[Outcome], threshold: float, seed: int = 0) -> Metrics:
    groundable = [outcome for outcome in outcomes if not outcome.query.absent]
    absent = [outcome for outcome in outcomes if outcome.query.absent]
    return Metrics(
        _share(groundable, lambda outcome: outcome.is_right(threshold), seed),
        _share(groundable, lambda outcome: outcome.hit, seed),
        _share(absent, lambda outcome: outcome.is_right(threshold), seed),
        _curve(outcomes) if groundable and absent else [],
    )


def _share(outcomes: Sequence[Outcome], is_right: Callable[[Outcome], bool], seed: int) -> Share | None:
    """Resamples whole images, whose queries succeed and fail together.

    That gives no width where all are right or all wrong, so the interval also covers Wilson's.
    """
    if not outcomes:
        return None
    by_image = defaultdict(list)
    for outcome in outcomes:
        by_image[image_key(outcome.sample)].append(is_right(outcome))
    counts = np.array([(sum(verdicts), len(verdicts)) for verdicts in by_image.values()])
    chance = np.random.default_rng(seed)
    resampled = [np.divide(*chance.choice(counts, len(counts)).sum(0)) for _ in range(_RESAMPLES)]
    low, high = np.quantile(resampled, [0.025, 0.975])
    right, total = counts.sum(0).tolist()
    wilson = binomtest(right, total).proportion_ci(method="wilson")
    return Share(right / total, float(min(low, wilson.low)), float(max(high, wilson.high)), total)


def _curve(outcomes: Sequence[Outcome]) -> list[CurvePoint]:
    thresholds, groundable, refused = Calibration.of(outcomes).curve()
    places = {*np.searchsorted(refused, np.linspace(0, 1, _CURVE_POINTS)).tolist(), len(thresholds) - 1}
    return [
        CurvePoint(*(float(line[at]) for line in (thresholds, groundable, refused))) for at in sorted(places)
    ]
