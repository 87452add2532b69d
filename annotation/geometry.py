"""Between Label Studio's percentages and our pixels."""

import math
from collections.abc import Sequence

from groundset.boxes import clip, enclosing, xyxy_to_xywh
from groundset.records import Box


def box_to_percentages(box: Box, width: int, height: int) -> dict[str, float]:
    x, y, across, down = xyxy_to_xywh(clip(box, width, height))
    shares = {"x": x / width, "y": y / height, "width": across / width, "height": down / height}
    return {name: round(100 * float(share), 4) for name, share in shares.items()}


def rectangle_to_box(
    x: float, y: float, across: float, down: float, rotation: float, width: int, height: int
) -> Box:
    """The upright box around a rectangle that is turned clockwise about its corner at x, y."""
    # Turning percentages would shear the rectangle on any image that is not square.
    x, across = x * width / 100, across * width / 100
    y, down = y * height / 100, down * height / 100
    cos, sin = math.cos(math.radians(rotation)), math.sin(math.radians(rotation))
    corners = [(x + dx * cos - dy * sin, y + dx * sin + dy * cos) for dx in (0, across) for dy in (0, down)]
    return clip(enclosing(corners), width, height)


def polygon_to_box(points: Sequence[Sequence[float]], width: int, height: int) -> Box:
    return clip(enclosing((x * width / 100, y * height / 100) for x, y, *_ in points), width, height)
