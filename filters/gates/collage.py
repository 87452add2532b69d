"""Rejects several pictures set side by side, in which a phrase has no one place."""

from typing import Any

from groundset.filters.gate import Rule
from groundset.filters.options import GateOptions
from groundset.filters.readers.kit import Kit
from groundset.filters.readings import Subject


def rule(options: GateOptions) -> Rule | None:
    if not options.reject_collages:
        return None
    return Rule("collage", "collage_score", "max_collage_score", options.max_collage_score, is_minimum=False)


def measure(subject: Subject, kit: Kit) -> dict[str, Any]:
    return {"collage_score": kit.classes.probe(subject)["collage"]}
