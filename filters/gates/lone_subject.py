"""In a selfie or a close-up, a faint second object is mostly the detector's fancy."""

from groundset.filters.options import GateOptions
from groundset.records import Detection


def believed_objects(objects: list[Detection], lone_score: float, options: GateOptions) -> list[Detection]:
    """`objects` come best first. Where the probe sees one subject, any other must be sure."""
    if lone_score <= options.max_lone_score:
        return objects
    return objects[:1] + [found for found in objects[1:] if found.confidence > options.sure_confidence]
