"""What every image gate is made of."""

from dataclasses import dataclass
from typing import Any, Protocol

from PIL import Image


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


class Gate(Protocol):
    rule: Rule

    def measure(self, image: Image.Image) -> dict[str, Any]:
        """The rule's score, and whatever else is worth storing, by column name."""
