"""Pseudo-negatives: an image is asked another image's phrase, and the answer is "not in the picture"."""

import logging
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from groundset.annotated import AnnotatedQuery, AnnotatedSample
from groundset.errors import GroundsetError
from groundset.training.data.absence import Phrase, Scene, is_coco
from groundset.training.data.options import NegativeKind

log = logging.getLogger(__name__)

# These bound the work for each phrase, which keeps the time linear.
_ROUNDS = 12
_TRIES = 20


def mix(
    samples: Sequence[AnnotatedSample],
    kind: NegativeKind = "checked",
    seed: int = 0,
    per_positive: float = 0.5,
) -> list[AnnotatedSample]:
    """The samples in their order, with `per_positive` absent queries for each other, by source and split.

    Absent queries that are already there count, so mixing twice adds nothing.
    """
    if kind not in _RULES:
        raise GroundsetError(f"Negatives cannot be {kind!r}. Choose from {', '.join(_RULES)}.")
    scenes = [Scene(sample) for sample in samples]
    groups = defaultdict(list)
    donors: dict[tuple[str, str], list[Phrase]] = defaultdict(list)
    for scene in sorted(scenes, key=lambda scene: scene.sample.sample_id):
        groups[scene.sample.source, scene.sample.split].append(scene)
        donors[_pool(scene)] += (Phrase(query, scene) for query in scene.positives)
    added = defaultdict(list)
    for (source, split), group in groups.items():
        positives = sum(len(scene.positives) for scene in group)
        wanted = int(positives * per_positive) - (
            sum(len(scene.sample.queries) for scene in group) - positives
        )
        if wanted <= 0:
            continue
        if kind != "random":
            _require_instances(group, kind)
        chance = random.Random(f"{seed}/{source}/{split}")
        pairs = list(islice(_pairs(donors[_pool(group[0])], group, kind, chance), wanted))
        if len(pairs) < wanted:
            log.warning(f"{source} {split} has room for only {len(pairs):,} of {wanted:,} {kind} negatives.")
        for scene, query in pairs:
            added[scene].append(
                AnnotatedQuery(
                    text=query.text, boxes=(), absent=True, origin="generated", category=query.category
                )
            )
    return [replace(scene.sample, queries=(*scene.sample.queries, *added[scene])) for scene in scenes]


def _pool(scene: Scene) -> tuple[str, str]:
    """testA and testB lend each other phrases: testA's are all about people, whom all its images show."""
    return scene.sample.source, re.sub(r"(?<=^test)[AB]$", "", scene.sample.split or "")


def _require_instances(group: list[Scene], kind: NegativeKind) -> None:
    for scene in group:
        if is_coco(scene.sample) and not scene.complete:
            raise GroundsetError(
                f"{kind.capitalize()} negatives need the objects of {scene.key} in {scene.sample.source}. "
                "Name COCO's instances_train2014.json with --instances, or pass --negatives random."
            )


_RULES: dict[str, tuple[Callable[[Phrase], bool], Callable[[Phrase, Scene], bool]]] = {
    "checked": (lambda phrase: phrase.is_checkable, Phrase.category_is_absent),
    "random": (lambda phrase: True, lambda phrase, scene: True),
    "hard": (lambda phrase: phrase.has_details, Phrase.details_are_absent),
}


def _pairs(
    phrases: list[Phrase], scenes: list[Scene], kind: NegativeKind, chance: random.Random
) -> Iterator[tuple[Scene, AnnotatedQuery]]:
    """Draws the phrase first, so that negatives are worded as much like positives as the rule allows."""
    is_usable, is_absent = _RULES[kind]
    phrases = list(filter(is_usable, phrases))
    showing: dict[str | None, list[Scene]] = defaultdict(list)
    for scene in scenes if kind == "hard" else ():
        for subject in scene.prominent_subjects:
            showing[subject].append(scene)
    for _ in range(_ROUNDS):
        chance.shuffle(phrases)
        for phrase in phrases:
            candidates = showing[phrase.subject] if kind == "hard" else scenes
            for scene in chance.sample(candidates, min(_TRIES, len(candidates))):
                if (
                    scene.key != phrase.home.key
                    and phrase.wording not in scene.asked
                    and is_absent(phrase, scene)
                ):
                    scene.asked.add(phrase.wording)
                    yield scene, phrase.query
                    break
