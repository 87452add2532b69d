"""How many rows each reason takes away."""

from dataclasses import dataclass

from groundset.filters.gate import Rule
from groundset.pipeline.summary import Counts

_AFTER_THE_GATES = ("in_evaluation_set", "duplicate")


@dataclass(frozen=True)
class Step:
    reason: str | None  # None for the input
    lost: int
    left: int


def funnel(counts: Counts, rules: list[Rule]) -> list[Step]:
    """First whatever could not be read, then the gates in their order, then the copies."""
    ordered = [rule.reason for rule in rules] + [name for name in _AFTER_THE_GATES if name in counts.rejected]
    steps = [Step(None, 0, counts.rows)]
    for reason in [*(reason for reason in counts.rejected if reason not in ordered), *ordered]:
        lost = counts.rejected.get(reason, 0)
        steps.append(Step(reason, lost, steps[-1].left - lost))
    return steps
