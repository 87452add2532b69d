"""The topic gate: one of an image's likeliest ImageNet classes must be close to a wanted category."""

from typing import Any

from groundset.filters.gate import Rule
from groundset.filters.gates.rescue import is_rescued
from groundset.filters.options import GateOptions
from groundset.filters.readers.kit import Kit
from groundset.filters.readings import Subject


def rule(options: GateOptions) -> Rule | None:
    if not options.reject_off_topic:
        return None
    return Rule("off_topic", "topic_score", "min_similarity", options.min_similarity, is_minimum=True)


def measure(subject: Subject, kit: Kit) -> dict[str, Any]:
    classes = kit.classes.top(subject, kit.options.top_classes)
    score = max(kit.similarities[index] for index in classes)
    if score < 1 and kit.options.topic_rescue and is_rescued(subject, kit):
        score = 1.0
    return {"topic_score": score, "top_classes": classes}
