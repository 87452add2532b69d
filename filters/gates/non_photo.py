"""Rejects drawings, screenshots, memes and adverts."""

from typing import Any

from groundset.filters.gate import Rule
from groundset.filters.options import GateOptions
from groundset.filters.readers.kit import Kit
from groundset.filters.readings import Subject


def rule(options: GateOptions) -> Rule | None:
    if not options.reject_non_photos:
        return None
    return Rule("not_photo", "photo_score", "min_photo_score", options.min_photo_score, is_minimum=True)


def measure(subject: Subject, kit: Kit) -> dict[str, Any]:
    return {"photo_score": 1 - kit.classes.probe(subject)["not_photo"]}
