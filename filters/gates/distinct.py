"""Tells separate objects from further boxes on one object."""

from groundset.boxes import containment, iou
from groundset.records import Detection

SAME_OBJECT = 0.6  # the IoU of two boxes on one object, whatever their classes
WITHIN = 0.85  # the share of the smaller box that lies in the larger
WORN = ("tie",)


def distinct_objects(detections: list[Detection], sure_confidence: float) -> list[Detection]:
    """`detections` come best first."""
    people = [found.box for found in detections if found.label == "person"]
    kept: list[Detection] = []
    for found in detections:
        is_worn = found.label in WORN and any(containment(found.box, person) > WITHIN for person in people)
        if not is_worn and not any(_repeats(found, other, sure_confidence) for other in kept):
            kept.append(found)
    return kept


def _repeats(found: Detection, better: Detection, sure_confidence: float) -> bool:
    """A faint box within another of its class is a part of it. A sure one may be a child on a lap."""
    nested = found.label == better.label and containment(found.box, better.box) > WITHIN
    return iou(found.box, better.box) > SAME_OBJECT or (nested and found.confidence <= sure_confidence)
