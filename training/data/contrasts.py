"""Expressions that tell one COCO instance from the others of its kind by how it looks, not by where it is."""

import random
from collections.abc import Iterator, Sequence
from operator import itemgetter

from PIL import Image

from groundset.annotated import AnnotatedQuery, AnnotatedSample
from groundset.boxes import area
from groundset.records import Box
from groundset.training.data.colours import brightness, possible_shares, sure_shares
from groundset.training.data.generated import COLOURED_BY_CONTENT, SURFACES, described, middle, overlap
from groundset.training.data.pictures import open_image

_Contrast = tuple[str, Box]  # wordings parted by |, with a {} for the noun, and the box that they mean

_PER_IMAGE = 10
_SMALLEST_RIVAL, _SMALLEST_TARGET = 0.01, 0.025  # of the image
_GROWING = ("bear", "bird", "cow", "elephant", "giraffe", "horse", "sheep", "zebra")
_NEAREST = (
    "closest {}|nearest {}|close {}|closer {}|{} closest to us|{} closest to the camera|{} nearest you|"
    "{} in front|front {}|{} in the foreground"
)
_FARTHEST = (
    "farthest {}|furthest {}|far {}|{} farther away|{} furthest from us|{} in back|{} in the background"
)
_CUT = "partial {}|half {}|{} cut off|part of a {}|{} barely visible|{} at the edge|partly hidden {}"
_WHOLE = "whole {}|full {}|{} fully visible|{} in full view|most visible {}"


def with_contrasts(samples: Sequence[AnnotatedSample], seed: int = 0) -> list[AnnotatedSample]:
    """Adds to one training sample of each COCO picture, and leaves the others as they are."""
    return described(samples, _expressions, _PER_IMAGE, f"{seed}/{{}}/contrasts", set())


def _expressions(
    sample: AnnotatedSample, instances: dict[str, list[Box]], chance: random.Random
) -> Iterator[AnnotatedQuery]:
    image, whole = open_image(sample), sample.width * sample.height
    for category, every in instances.items():
        boxes = [box for box in every if area(box) >= _SMALLEST_RIVAL * whole]
        if len(boxes) < 2 or category in SURFACES:  # COCO often boxes one table twice
            continue
        for wordings, box in (
            *_by_distance(boxes, sample.height, whole),
            *_by_size(boxes, category),
            *_by_framing(boxes, sample.width),
            *_by_shade(boxes, category, image),
            *_by_colour(boxes, category, image),
            *_by_company(boxes, category, instances),
        ):
            if area(box) >= _SMALLEST_TARGET * whole:
                text = chance.choice(wordings.split("|")).format(category)
                yield AnnotatedQuery(
                    text=text, boxes=(box,), absent=False, origin="generated", category=category
                )


def _by_distance(boxes: list[Box], height: int, whole: int) -> Iterator[_Contrast]:
    def is_nearer(box: Box, other: Box) -> bool:
        lower, larger = (box[3] - other[3]) / height, area(box) / area(other)
        return (lower > 0.08 and larger > 0.8) or (lower > -0.01 and larger > 1.6)

    ordered = sorted(boxes, key=lambda box: box[3] / height + (area(box) / whole) ** 0.5)
    if all(is_nearer(ordered[-1], other) for other in ordered[:-1]):
        yield _NEAREST, ordered[-1]
    if all(is_nearer(other, ordered[0]) for other in ordered[1:]):
        yield _FARTHEST, ordered[0]


def _by_size(boxes: list[Box], category: str) -> Iterator[_Contrast]:
    adult, baby = ("|adult {}", "|baby {}|baby {}") if category in _GROWING else ("", "")
    ordered = sorted(boxes, key=area)
    if area(ordered[-1]) >= 1.5 * area(ordered[-2]):
        yield "big {}|bigger {}|biggest {}|large {}|larger {}|largest {}" + adult, ordered[-1]
    if area(ordered[1]) >= 1.5 * area(ordered[0]):
        yield "small {}|smaller {}|smallest {}|little {}" + baby, ordered[0]
    ordered, tops = sorted(boxes, key=_height), [box[1] for box in boxes]
    if _height(ordered[-1]) > 1.2 * _height(ordered[-2]) and ordered[-1][1] == min(tops):
        yield "tall {}|taller {}|tallest {}", ordered[-1]
    if _height(ordered[1]) > 1.2 * _height(ordered[0]) and ordered[0][1] == max(tops):
        yield "short {}|shorter {}|shortest {}", ordered[0]


def _by_framing(boxes: list[Box], width: int) -> Iterator[_Contrast]:
    cut = [box for box in boxes if box[0] < 0.01 * width or box[2] > 0.99 * width]
    whole = [box for box in boxes if box not in cut]
    if len(cut) == 1 and area(cut[0]) < max(map(area, whole)):
        yield _CUT, cut[0]
    if len(whole) == 1 and area(whole[0]) > max(map(area, cut)):
        yield _WHOLE, whole[0]


def _by_shade(boxes: list[Box], category: str, image: Image.Image) -> Iterator[_Contrast]:
    dark, light = "dark {}|darker {}|darkest {}", "light {}|lighter {}|lightest {}|brightest {}"
    if category == "person":
        dark, light = "dark shirt|dark jacket|{} in dark clothes", "light shirt|{} in light clothes"
    shades = sorted((brightness(image, _body(box, category)), box) for box in boxes)
    if shades[1][0] - shades[0][0] > 0.12:
        yield dark, shades[0][1]
    if shades[-1][0] - shades[-2][0] > 0.12:
        yield light, shades[-1][1]


def _by_colour(boxes: list[Box], category: str, image: Image.Image) -> Iterator[_Contrast]:
    if category in COLOURED_BY_CONTENT:
        return
    possible = [possible_shares(image, _body(box, category)) for box in boxes]
    for box, shares in zip(boxes, possible, strict=True):
        body = _body(box, category)
        colour, sure = max(sure_shares(image, body).items(), key=itemgetter(1))
        alike = sum(other[colour] > shares[colour] / 2 for other in possible)
        hidden = any(area(other) < area(box) and overlap(body, other) > 0.4 * area(body) for other in boxes)
        if sure < 0.25 or shares[colour] < 0.45 or alike > 1 or hidden:
            continue
        if category != "person":
            yield f"{colour} {{}}", box
        elif colour not in ("brown", "orange"):  # which could be skin
            yield "{} in #|{} wearing #|{} in # shirt|# shirt {}|#".replace("#", colour), box
            # In RefCOCO, what someone wears stands for them.
            yield "# shirt|# shirt|# shirt|# jacket|# top|# sweater|# coat".replace("#", colour), box


def _by_company(boxes: list[Box], category: str, instances: dict[str, list[Box]]) -> Iterator[_Contrast]:
    for name, (thing, *more) in instances.items():
        if more or name == category or name in SURFACES:
            continue
        touching = sorted((overlap(thing, box) / max(min(area(thing), area(box)), 1), box) for box in boxes)
        (second, _), (first, box) = touching[-2:]
        if first > 0.3 and second < 0.3 * first:
            held = area(thing) < area(box) / 2
            links = ("with", "with the", "near") if held else ("near", "by the", "next to", "closest to")
            yield "|".join(f"{{}} {link} {name}" for link in links), box


def _height(box: Box) -> float:
    return box[3] - box[1]


def _body(box: Box, category: str) -> Box:
    left, top, right, bottom = middle(box)
    return left, top, right, box[1] + 0.55 * _height(box) if category == "person" else bottom
