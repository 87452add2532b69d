"""Rejects images of which no part is sharp."""

from typing import Any

from groundset.filters.gate import Rule
from groundset.filters.options import GateOptions
from groundset.filters.readers.kit import Kit
from groundset.filters.readings import Subject


def rule(options: GateOptions) -> Rule | None:
    if not options.reject_blurred:
        return None
    return Rule("blurred", "sharpness", "min_sharpness", options.min_sharpness, is_minimum=True)


def measure(subject: Subject, kit: Kit) -> dict[str, Any]:
    return {"sharpness": kit.pixels.tone(subject)["sharpness"]}
