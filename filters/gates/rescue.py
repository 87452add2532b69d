"""ImageNet lacks many of COCO's categories, so a strong detection of a wanted one also proves the topic."""

import functools

from groundset.categories import COCO_SYNSETS
from groundset.filters.readers.kit import Kit
from groundset.filters.readings import Subject


def is_rescued(subject: Subject, kit: Kit) -> bool:
    wanted = _wanted_labels(kit.options.category_names)
    strong = kit.detections.above(subject, kit.options.rescue_confidence)
    return any(found.label.lower() in wanted for found in strong)


@functools.cache
def _wanted_labels(categories: tuple[str, ...]) -> frozenset[str]:
    """The categories as a detector would name them."""
    names = {name.lower() for name in categories or COCO_SYNSETS}
    words = {name.replace("_", " ") for name in names}
    return frozenset(words | {label for label, sense in COCO_SYNSETS.items() if sense in names})
