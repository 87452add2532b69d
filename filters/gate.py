"""What every image gate is made of."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from groundset.filters.options import GateOptions
    from groundset.filters.readers.kit import Kit
    from groundset.filters.readings import Subject


@dataclass(frozen=True)
class Rule:
    """A threshold on one stored score. It needs no model, so stored scores can be judged later."""

    reason: str
    score: str
    option: str
    limit: float
    is_minimum: bool

    def passes(self, value: float) -> bool:
        return value >= self.limit if self.is_minimum else value <= self.limit

    def explain(self, value: float) -> str:
        """Why `value` fails."""
        digits = next((count for count in range(3, 18) if not self.passes(float(f"{value:.{count}g}"))), 3)
        shown = value if isinstance(value, int) else f"{value:.{digits}g}"
        return f"{self.score} {shown} is {'under' if self.is_minimum else 'over'} {self.limit:g}"


class Gate(Protocol):
    """A module of `gates`."""

    def rule(self, options: GateOptions) -> Rule | None:
        """None if the gate is switched off."""

    def measure(self, subject: Subject, kit: Kit) -> dict[str, Any]:
        """The rule's score, and whatever else is worth storing, by column name."""
