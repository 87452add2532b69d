"""More to train on: expressions made from COCO's instance boxes, each true of its boxes and of no others."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from operator import itemgetter

from msgspec.structs import replace
from PIL import Image

from groundset.annotated import AnnotatedQuery, AnnotatedSample
from groundset.boxes import area
from groundset.categories import plural
from groundset.records import Box, Detection
from groundset.training.data.absence import lists_every_instance
from groundset.training.data.colours import possible_shares, sure_shares
from groundset.training.data.pictures import image_key, open_image

_Description = tuple[tuple[str, ...], Sequence[Box]]  # wordings with a {} for the noun, and their boxes

_PER_IMAGE = 8
_NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five", 6: "six"}
_MOST_INSTANCES = max(_NUMBERS)  # COCO stops boxing them one by one where there are many
_SMALLEST = 0.01  # of the image
_APART = 0.15  # of the image's side, between centres
_SIZE_RATIO = 2
SURFACES = ("bed", "couch", "dining table")
COLOURED_BY_CONTENT = ("bowl", "cell phone", "dining table", "laptop", "orange", "tv")


def with_generated_expressions(samples: Sequence[AnnotatedSample], seed: int = 0) -> list[AnnotatedSample]:
    """Adds to one training sample of each COCO picture, and leaves the others as they are."""
    done = {
        image_key(sample)
        for sample in samples
        if any(query.origin == "generated" and query.boxes for query in sample.queries)
    }
    return described(samples, _expressions, _PER_IMAGE, f"{seed}/{{}}", done)


def described(
    samples: Sequence[AnnotatedSample],
    describe: Callable[[AnnotatedSample, dict[str, list[Box]], random.Random], Iterable[AnnotatedQuery]],
    most: int,
    seed: str,
    done: set[str],
) -> list[AnnotatedSample]:
    """`describe` gets the boxes by category of each picture not `done`. `seed` has a {} for its key."""
    extended = []
    for sample in samples:
        if sample.split == "train" and lists_every_instance(sample) and image_key(sample) not in done:
            done.add(image_key(sample))
            instances = defaultdict(list)
            for found in sample.detections or ():
                instances[found.label].append(found.box)
            chance = random.Random(seed.format(image_key(sample)))
            queries = list(describe(sample, instances, chance))
            chosen = chance.sample(queries, min(len(queries), most))
            sample = replace(sample, queries=(*sample.queries, *chosen))
        extended.append(sample)
    return extended


def _expressions(
    sample: AnnotatedSample, instances: dict[str, list[Box]], chance: random.Random
) -> Iterator[AnnotatedQuery]:
    image = open_image(sample)
    for category, boxes in instances.items():
        if len(boxes) > _MOST_INSTANCES:
            continue
        for wordings, targets in (
            *_by_category(boxes, category),
            *_by_position(boxes, image.size),
            *_by_size(boxes),
            *_by_colour(boxes, category, image, sample.detections or ()),
        ):
            if min(map(area, targets)) >= _SMALLEST * sample.width * sample.height:
                text = chance.choice(("", "the ")) + chance.choice(wordings).format(category)
                yield AnnotatedQuery(
                    text=text, boxes=tuple(targets), absent=False, origin="generated", category=category
                )


def _by_category(boxes: list[Box], category: str) -> Iterator[_Description]:
    if len(boxes) == 1:
        yield ("{}",), boxes
    elif category not in ("scissors", "skis"):  # one box of these is already a plural
        several = plural(category)
        counted = f"{_NUMBERS[len(boxes)]} {several}"
        yield (counted,) if several == category else (several, counted), boxes


def _by_position(boxes: list[Box], size: tuple[int, int]) -> Iterator[_Description]:
    if len(boxes) < 2:
        return
    row, gaps = _in_order(boxes, 0, size[0])
    if gaps[0]:
        yield ("left {}", "{} on the left", "leftmost {}"), row[:1]
    if gaps[-1]:
        yield ("right {}", "{} on the right", "rightmost {}"), row[-1:]
    if len(row) == 3 and all(gaps):
        yield ("middle {}", "{} in the middle"), row[1:2]
    if len(row) > 3 and all(gaps[:2]):
        yield ("second {} from the left",), row[1:2]
    if len(row) > 3 and all(gaps[-2:]):
        yield ("second {} from the right",), row[-2:-1]
    column, gaps = _in_order(boxes, 1, size[1])
    if gaps[0]:
        yield ("top {}", "{} at the top"), column[:1]
    if gaps[-1]:
        yield ("bottom {}", "{} at the bottom"), column[-1:]


def _in_order(boxes: list[Box], axis: int, length: int) -> tuple[list[Box], list[bool]]:
    """The boxes along an axis, and whether each is clearly before the next: by its centre and both edges."""
    ordered = sorted(boxes, key=lambda box: box[axis] + box[axis + 2])
    gaps = []
    for before, after in pairwise(ordered):
        steps = after[axis] - before[axis], after[axis + 2] - before[axis + 2]
        gaps.append(min(steps) > 0 and sum(steps) / 2 >= _APART * length)
    return ordered, gaps


def _by_size(boxes: list[Box]) -> Iterator[_Description]:
    if len(boxes) < 2:
        return
    ordered = sorted(boxes, key=area)
    if area(ordered[-1]) >= _SIZE_RATIO * area(ordered[-2]):
        yield ("biggest {}", "largest {}"), ordered[-1:]
    if area(ordered[1]) >= _SIZE_RATIO * area(ordered[0]):
        yield ("smallest {}",), ordered[:1]


def _by_colour(
    boxes: list[Box], category: str, image: Image.Image, instances: Sequence[Detection]
) -> Iterator[_Description]:
    if category in COLOURED_BY_CONTENT:
        return
    possible = [possible_shares(image, middle(box)) for box in boxes]
    for box in boxes:
        colour, share = max(sure_shares(image, middle(box)).items(), key=itemgetter(1))
        if (
            share < 0.5
            or sum(shares[colour] > 0.2 for shares in possible) != 1
            or _is_covered(box, instances)
        ):
            continue
        if category != "person":
            yield (f"{colour} {{}}",), [box]
        elif colour not in ("brown", "orange"):  # which could be skin
            yield (f"{{}} in {colour}", f"{{}} wearing {colour}"), [box]


def _is_covered(box: Box, instances: Sequence[Detection]) -> bool:
    """Whether the colour in its middle could be another object's."""
    centre = middle(box)
    others = (found.box for found in instances if found.box != box and found.label not in SURFACES)
    return any(overlap(centre, other) > 0.25 * area(centre) for other in others)


def overlap(box: Box, other: Box) -> float:
    return area((max(box[0], other[0]), max(box[1], other[1]), min(box[2], other[2]), min(box[3], other[3])))


def middle(box: Box) -> Box:
    """The part of a box least likely to be background, a little above the centre, where a shirt is."""
    width, height = box[2] - box[0], box[3] - box[1]
    return box[0] + 0.25 * width, box[1] + 0.25 * height, box[2] - 0.25 * width, box[3] - 0.35 * height
