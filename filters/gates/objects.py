"""The object gate: grounding needs several objects to tell apart."""

from typing import Any

import msgspec

from groundset.filters.gate import Rule
from groundset.filters.gates.distinct import distinct_objects
from groundset.filters.gates.lone_subject import believed_objects
from groundset.filters.options import GateOptions
from groundset.filters.readers.kit import Kit
from groundset.filters.readings import Subject


def rule(options: GateOptions) -> Rule:
    return Rule("few_objects", "object_count", "min_objects", options.min_objects, is_minimum=True)


def measure(subject: Subject, kit: Kit) -> dict[str, Any]:
    options = kit.options
    enough = None if options.distinct_objects else options.min_objects
    counted = detections = kit.detections.above(subject, options.min_confidence, enough)
    scores: dict[str, Any] = {
        "detections": [msgspec.structs.asdict(found) | {"box": list(found.box)} for found in detections]
    }
    if options.distinct_objects:
        counted = distinct_objects(counted, options.sure_confidence)
    if options.doubt_lone_subjects:
        scores["lone_score"] = kit.classes.probe(subject)["lone"]
        counted = believed_objects(counted, scores["lone_score"], options)
    return scores | {"object_count": len(counted)}
