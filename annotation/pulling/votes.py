"""Reads what one annotator said about each query of a task."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from groundset.annotated import Origin
from groundset.annotation import task_data
from groundset.annotation.geometry import polygon_to_box, rectangle_to_box
from groundset.annotation.pulling.report import Kind
from groundset.annotation.pulling.spans import corrected_query
from groundset.annotation.pulling.subjects import Subject
from groundset.annotation.pulling.tasks import Annotation, Region
from groundset.annotation.task_data import PushedQuery
from groundset.boxes import area
from groundset.records import Box

Note = Callable[[Kind, str | None], None]
"""Lists a problem, with the query that it concerns."""


@dataclass(frozen=True)
class Vote:
    query: PushedQuery  # as the annotator worded it
    boxes: tuple[Box, ...]  # none says "not in the image"
    origin: Origin


class _Shape(msgspec.Struct):
    x: float | None = None
    y: float | None = None
    width: float = 0
    height: float = 0
    rotation: float = 0
    points: list[tuple[float, float]] | None = None
    rectanglelabels: tuple[str, ...] = ()
    polygonlabels: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()


def flags_unusable(annotation: Annotation) -> bool:
    return bool(_ticked(annotation, task_data.UNUSABLE_CONTROL))


def read_votes(annotation: Annotation, subject: Subject, note: Note) -> dict[str, Vote | None]:
    """The votes by label: None for a query that was answered two ways, and no entry for one left alone."""
    drawn = _drawn_boxes(annotation, subject, note)
    if subject.asked is None:
        return {
            label: Vote(PushedQuery(label), tuple(boxes), _imported_origin(boxes))
            for label, boxes in drawn.items()
        }
    absent = _ticked(annotation, task_data.ABSENT_CONTROL)
    for label in sorted((drawn.keys() | absent) - subject.asked.keys()):
        note("unknown_label", label)
    wordings = _wordings(annotation, subject.sample.text or "", subject.asked, note)
    votes: dict[str, Vote | None] = {}
    for label, query in subject.asked.items():
        boxes, wording = drawn.get(label, {}), wordings.get(label, {query})
        if (boxes and label in absent) or len(wording) > 1:
            note("contradiction", query.text)
            votes[label] = None
        elif boxes or label in absent:
            [worded] = wording
            votes[label] = Vote(worded, tuple(boxes), _origin(query, worded, boxes))
    return votes


def _origin(asked: PushedQuery, worded: PushedQuery, boxes: dict[Box, str | None]) -> Origin:
    if asked.proposed is None:
        return "drawn"
    untouched = list(boxes.values()) == ["prediction"] * asked.proposed and worded == asked
    return "accepted" if untouched else "corrected"


def _imported_origin(boxes: dict[Box, str | None]) -> Origin:
    origins = set(boxes.values())
    return (
        "accepted" if origins == {"prediction"} else "drawn" if origins <= {"manual", None} else "corrected"
    )


def _ticked(annotation: Annotation, control: str) -> set[str]:
    regions = (region for region in annotation.result if region.from_name == control)
    return {str(choice) for region in regions for choice in region.value.get("choices", ())}


def _drawn_boxes(annotation: Annotation, subject: Subject, note: Note) -> dict[str, dict[Box, str | None]]:
    """Each label's boxes, with the origin that the editor recorded."""
    ours = (task_data.ABSENT_CONTROL, task_data.UNUSABLE_CONTROL, task_data.REWORD_CONTROL)
    # Separate Rectangle and Labels controls store a box twice, once with its labels.
    labelled = {region.id for region in annotation.result if region.type == "labels"}
    drawn: dict[str, dict[Box, str | None]] = defaultdict(dict)
    for region in annotation.result:
        if subject.asked is not None and region.from_name in ours:
            continue
        if region.type in ("rectangle", "polygon") and region.id in labelled:
            continue
        labels, box = _labelled_box(region, subject.sample.width, subject.sample.height)
        if not labels or box is None:
            note("unreadable_region", None)
            continue
        for label in labels:
            if area(box) >= 1:
                drawn[label][box] = region.origin
            else:
                note("empty_box", (subject.asked or {}).get(label, PushedQuery(label)).text)
    return drawn


def _labelled_box(region: Region, width: int, height: int) -> tuple[tuple[str, ...], Box | None]:
    try:
        shape = msgspec.convert(region.value, _Shape)
    except msgspec.ValidationError:
        return (), None
    labels = shape.rectanglelabels + shape.polygonlabels + shape.labels
    if shape.points:
        return labels, polygon_to_box(shape.points, width, height)
    if shape.x is None or shape.y is None:
        return labels, None
    return labels, rectangle_to_box(
        shape.x, shape.y, shape.width, shape.height, shape.rotation, width, height
    )


def _wordings(
    annotation: Annotation, text: str, asked: dict[str, PushedQuery], note: Note
) -> dict[str, set[PushedQuery]]:
    wordings = defaultdict(set)
    for region in annotation.result:
        if region.from_name == task_data.REWORD_CONTROL:
            if correction := corrected_query(region.value, text, asked):
                wordings[correction[0]].add(correction[1])
            else:
                note("stray_correction", str(region.value.get("text")))
    return wordings
