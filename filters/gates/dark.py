"""Rejects frames in which even the highlights are dark."""

from typing import Any

from groundset.filters.gate import Rule
from groundset.filters.options import GateOptions
from groundset.filters.readers.kit import Kit
from groundset.filters.readings import Subject


def rule(options: GateOptions) -> Rule | None:
    if not options.reject_dark:
        return None
    return Rule("too_dark", "brightness", "min_brightness", options.min_brightness, is_minimum=True)


def measure(subject: Subject, kit: Kit) -> dict[str, Any]:
    return {"brightness": kit.pixels.tone(subject)["brightness"]}
