"""Tells objects from second boxes on the same object."""

from groundset.boxes import iou
from groundset.records import Detection

SAME_OBJECT = 0.6


def distinct_objects(detections: list[Detection]) -> list[Detection]:
    """`detections` come best first. Their classes do not matter."""
    kept: list[Detection] = []
    for found in detections:
        if all(iou(found.box, other.box) <= SAME_OBJECT for other in kept):
            kept.append(found)
    return kept
