"""Clips over COCO's photographs, chosen so that the sizes asked for follow J-CRe3's."""

import json
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

from benchmarks.dialogue.synthetic.camera import film
from benchmarks.dialogue.synthetic.clip import Clip
from benchmarks.dialogue.synthetic.scripts import Thing, write_script
from groundset.boxes import area
from groundset.records import Box

CLIPS = {"dev": 44, "test": 70}
SIZE_SHARES = (0.4, 0.4, 0.2)
DEMONSTRATIVE_SHARE = 0.1
_FEWEST_PIXELS = 12 * 12
_MOST_ALIKE = 3  # in a larger group, a few words cannot single one out
_CLEARLY_APART = 0.1  # of the width
_DRAWS = 30
_BUSY = 0.7  # true boxes asked for in a second, as people mostly talk of what is in view
_MOST_CLIPS = {"dev": 3, "test": 5}  # of one photograph


@dataclass(frozen=True)
class _Scene:
    file: Path
    size: tuple[int, int]
    boxes: dict[str, Box]
    things: list[Thing]


def photograph_clips(coco: Path, part: str, others: list[Clip]) -> list[Clip]:
    """Each clip is the one, of several drawn, that brings the part nearest to J-CRe3's shares.

    `others` are the part's other clips. The parts share no photograph.
    """
    scenes = _scenes(coco)[part == "test" :: 2]
    chance, used, clips = random.Random(part), Counter(), []
    asked = sum((clip.cases() for clip in others), Counter())
    while len(clips) < CLIPS[part]:
        fresh = [scene for scene in scenes if used[scene.file.stem] < _MOST_CLIPS[part]]
        takes = (_clip(chance.choice(fresh), part, chance) for _ in count())
        drawn = islice((clip for clip in takes if clip.cases().total() >= _BUSY * len(clip.boxes)), _DRAWS)
        clips.append(min(drawn, key=lambda clip: _imbalance(asked + clip.cases())))
        asked += clips[-1].cases()
        used[clips[-1].scene] += 1
    return clips


def _imbalance(cases: Counter[tuple[int, bool]]) -> float:
    sizes = [cases[size, False] + cases[size, True] for size in range(3)]
    counts = (*sizes, sum(cases[size, True] for size in range(3)))
    shares = (*SIZE_SHARES, DEMONSTRATIVE_SHARE)
    return sum((found / cases.total() - share) ** 2 for found, share in zip(counts, shares, strict=True))


def _clip(scene: _Scene, part: str, chance: random.Random) -> Clip:
    one_of_each = {thing.category: thing for thing in chance.sample(scene.things, len(scene.things))}
    things = list(one_of_each.values())[: chance.randint(2, 3)]
    lines, seconds = write_script(things, part, chance)
    shots = film(seconds, chance)
    boxes = [
        {name: shown for name, box in scene.boxes.items() if (shown := shot.project(box, scene.size))}
        for shot in shots
    ]
    return Clip(scene.file.stem, scene.size, lines, boxes, lambda second: shots[second].take(scene.file))


def _scenes(coco: Path) -> list[_Scene]:
    document = json.loads((coco / "instances.json").read_bytes())
    names = {category["id"]: category["name"] for category in document["categories"]}
    groups = defaultdict(lambda: defaultdict(list))
    for annotation in document["annotations"]:
        groups[annotation["image_id"]][names[annotation["category_id"]]].append(annotation)
    scenes = []
    for image in sorted(document["images"], key=lambda image: image["id"]):
        boxes, things = {}, []
        for category, group in groups[image["id"]].items():
            alike = {str(one["id"]): _corners(*one["bbox"]) for one in group if not one["iscrowd"]}
            boxes |= alike
            if len(alike) == len(group) <= _MOST_ALIKE:
                things += _nameable(category, alike, image["width"])
        things = [thing for thing in things if area(boxes[thing.instance]) >= _FEWEST_PIXELS]
        if len({thing.category for thing in things}) > 1:
            size = image["width"], image["height"]
            scenes.append(_Scene(coco / "images" / image["file_name"], size, boxes, things))
    return scenes


def _nameable(category: str, boxes: dict[str, Box], width: int) -> list[Thing]:
    places = sorted(((box[0] + box[2]) / 2 / width, instance) for instance, box in boxes.items())
    if len(places) == 1:
        return [Thing(places[0][1], category, "the {}")]
    ends = (("left", places[0], places[1]), ("right", places[-1], places[-2]))
    return [
        Thing(outer[1], category, f"the {{}} on the {side}")
        for side, outer, inner in ends
        if abs(outer[0] - inner[0]) >= _CLEARLY_APART
    ]


def _corners(x: float, y: float, width: float, height: float) -> Box:
    return x, y, x + width, y + height
