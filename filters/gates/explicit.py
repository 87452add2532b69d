"""Keeps explicit images from annotators. A post that its platform flags scores 1, and needs no model."""

from typing import Any

from groundset.filters.gate import Rule
from groundset.filters.options import GateOptions
from groundset.filters.readers.kit import Kit
from groundset.filters.readings import Subject


def rule(options: GateOptions) -> Rule | None:
    if not options.reject_explicit:
        return None
    return Rule(
        "explicit", "explicit_score", "max_explicit_score", options.max_explicit_score, is_minimum=False
    )


def measure(subject: Subject, kit: Kit) -> dict[str, Any]:
    return {"explicit_score": 1.0 if subject.sensitive else kit.nudity.confidence(subject)}
