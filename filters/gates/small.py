"""Rejects thumbnails and strips, in which nobody can draw a box."""

from typing import Any

from groundset.filters.gate import Rule
from groundset.filters.options import GateOptions
from groundset.filters.readers.kit import Kit
from groundset.filters.readings import Subject


def rule(options: GateOptions) -> Rule | None:
    if not options.reject_small:
        return None
    return Rule("too_small", "short_side", "min_side", options.min_side, is_minimum=True)


def measure(subject: Subject, kit: Kit) -> dict[str, Any]:
    return {"short_side": min(kit.pixels.size(subject))}
