"""Geometry of boxes, which are x1, y1, x2, y2 in pixels of the upright image."""

from collections.abc import Iterable

from groundset.records import Box


def area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def iou(first: Box, second: Box) -> float:
    shared = _shared_area(first, second)
    return shared / (area(first) + area(second) - shared) if shared else 0.0


def containment(first: Box, second: Box) -> float:
    """The share of the smaller box that lies in the larger."""
    shared = _shared_area(first, second)
    return shared / min(area(first), area(second)) if shared else 0.0


def _shared_area(first: Box, second: Box) -> float:
    return area(
        (
            max(first[0], second[0]),
            max(first[1], second[1]),
            min(first[2], second[2]),
            min(first[3], second[3]),
        )
    )


def clip(box: Box, width: float, height: float) -> Box:
    x1, y1, x2, y2 = (
        min(max(value, 0), limit) for value, limit in zip(box, (width, height) * 2, strict=True)
    )
    return x1, y1, x2, y2


def enclosing(points: Iterable[tuple[float, float]]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def xyxy_to_xywh(box: Box) -> tuple[float, float, float, float]:
    return box[0], box[1], box[2] - box[0], box[3] - box[1]
