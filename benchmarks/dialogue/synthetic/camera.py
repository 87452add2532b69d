"""A hand-held camera that pans and zooms over a photograph. It knows nothing of what is being said."""

import io
import math
import random
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageEnhance

from groundset.boxes import area, clip
from groundset.images import decode_image
from groundset.records import Box

_ZOOMS = (1.1, 1.7)
_SHUTTER = 1 / 30  # seconds
_IN_VIEW = 0.5  # the share of a box that must show for it to count


@dataclass(frozen=True)
class Shot:
    left: float  # of the view, as shares of the photograph's sides
    top: float
    zoom: float
    smear: tuple[float, float]  # how far the view moves while the shutter is open, as shares of the frame
    exposure: float

    def project(self, box: Box, size: tuple[int, int]) -> Box | None:
        """The box in the frame, which has the photograph's size, or None if it is mostly out of view."""
        origin = (self.left * size[0], self.top * size[1]) * 2
        x1, y1, x2, y2 = ((value - start) * self.zoom for value, start in zip(box, origin, strict=True))
        shown = clip((x1, y1, x2, y2), *size)
        return shown if area(shown) > _IN_VIEW * area((x1, y1, x2, y2)) else None

    def take(self, photograph: Path) -> Image.Image:
        image = decode_image(photograph.read_bytes())
        view = np.array([self.left, self.top, self.left + 1 / self.zoom, self.top + 1 / self.zoom])
        image = image.resize(image.size, Image.Resampling.BICUBIC, tuple(view.clip(0, 1) * (image.size * 2)))
        dx, dy = (round(share * side / 2) for share, side in zip(self.smear, image.size, strict=True))
        streak = np.zeros((2 * abs(dy) + 1, 2 * abs(dx) + 1), np.float32)
        cv2.line(streak, (abs(dx) - dx, abs(dy) - dy), (abs(dx) + dx, abs(dy) + dy), 1)
        image = Image.fromarray(cv2.filter2D(np.asarray(image), -1, streak / streak.sum()))
        encoded = io.BytesIO()
        ImageEnhance.Brightness(image).enhance(self.exposure).save(encoded, "JPEG", quality=85)
        return decode_image(encoded.getvalue())


def film(seconds: int, chance: random.Random) -> list[Shot]:
    """The view drifts, and about one second in five it jumps, as when a head turns."""
    across, down, depth = chance.random(), chance.random(), chance.random()
    shots: list[Shot] = []
    for _ in range(seconds):
        step = 0.6 if chance.random() < 0.2 else 0.2
        across, down = (_bounced(place + chance.gauss(0, step)) for place in (across, down))
        depth = _bounced(depth + chance.gauss(0, 0.2))
        zoom = _ZOOMS[0] * (_ZOOMS[1] / _ZOOMS[0]) ** depth
        left, top = across * (1 - 1 / zoom), down * (1 - 1 / zoom)
        # A head moves in bursts, so its speed at the shutter varies about its mean over the second.
        open_for = _SHUTTER * chance.expovariate(1) * zoom
        smear = ((left - shots[-1].left) * open_for, (top - shots[-1].top) * open_for) if shots else (0, 0)
        shots.append(Shot(left, top, zoom, smear, math.exp(chance.gauss(0, 0.08))))
    return shots


def _bounced(place: float) -> float:
    return 1 - abs(place % 2 - 1)
