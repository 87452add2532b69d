"""The object gate: grounding needs several objects to tell apart."""

from typing import Any

import msgspec

from groundset.filters.gate import Rule
from groundset.filters.gates.distinct import distinct_objects
from groundset.filters.options import GateOptions
from groundset.filters.readers.kit import Kit
from groundset.filters.readings import Subject


def rule(options: GateOptions) -> Rule:
    return Rule("few_objects", "object_count", "min_objects", options.min_objects, is_minimum=True)


def measure(subject: Subject, kit: Kit) -> dict[str, Any]:
    options = kit.options
    if options.distinct_objects:
        detections = kit.detections.above(subject, options.min_confidence)
        count = len(distinct_objects(detections))
    else:
        detections = kit.detections.above(subject, options.min_confidence, enough=options.min_objects)
        count = len(detections)
    plain = [msgspec.structs.asdict(found) | {"box": list(found.box)} for found in detections]
    return {"object_count": count, "detections": plain}
