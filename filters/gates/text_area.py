"""The text gate: adverts, screenshots and text cards are largely lettering."""

from typing import Any

from groundset.filters.gate import Rule
from groundset.filters.options import GateOptions
from groundset.filters.readers.kit import Kit
from groundset.filters.readings import Subject


def rule(options: GateOptions) -> Rule | None:
    if not options.reject_text:
        return None
    return Rule("text_heavy", "text_area", "max_text_area", options.max_text_area, is_minimum=False)


def measure(subject: Subject, kit: Kit) -> dict[str, Any]:
    options = kit.options
    return {"text_area": kit.lettering.area(subject, options.max_text_area, thorough=options.thorough_text)}
