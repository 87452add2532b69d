"""From datasets to what the loop steps through, and to the images set aside for calibration."""

import hashlib
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

from msgspec.structs import replace

from groundset.annotated import AnnotatedQuery, AnnotatedSample
from groundset.errors import GroundsetError
from groundset.training.data.negatives import mix
from groundset.training.data.options import NegativeKind
from groundset.training.data.pictures import image_key

_DRAWS = 6
_LINK = re.compile(
    r" (?:(?:is |dressed )?(?:in|with|wearing|holding|carrying|riding)|on|(?:\w+ing) (?:in|on)) "
)


def set_aside(
    samples: Sequence[AnnotatedSample], share: float
) -> tuple[list[AnnotatedSample], list[AnnotatedSample]]:
    """The samples to train on, and those of about `share` of the images, at least one, to calibrate on."""
    keys = [image_key(sample) for sample in samples]
    places = {key: int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48 for key in keys}
    if len(places) < 2:
        raise GroundsetError(f"Training needs at least two images in a train split, and has {len(places)}.")
    limit = min(max(share, min(places.values())), sorted(places.values())[-2])
    kept = [sample for sample, key in zip(samples, keys, strict=True) if places[key] > limit]
    return kept, [sample for sample, key in zip(samples, keys, strict=True) if places[key] <= limit]


def with_negatives(
    samples: Sequence[AnnotatedSample], kind: NegativeKind | Literal["none"], seed: int
) -> list[AnnotatedSample]:
    """Adds pseudo-negatives to the datasets that have no absent queries of their own."""
    if kind == "none":
        return list(samples)
    complete = {sample.source for sample in samples if any(query.absent for query in sample.queries)}
    lacking = [sample for sample in samples if sample.source not in complete]
    return [*mix(lacking, kind, seed), *(sample for sample in samples if sample.source in complete)]


def with_many_negatives(
    samples: Sequence[AnnotatedSample], kind: NegativeKind | Literal["none"], seed: int
) -> list[AnnotatedSample]:
    """Draws them several times, as a threshold rests on the few that score highest."""
    draws = [with_negatives(samples, kind, seed + draw) for draw in range(_DRAWS)]
    return [
        replace(copies[0], queries=tuple(dict.fromkeys(query for copy in copies for query in copy.queries)))
        for copies in zip(*draws, strict=True)
    ]


def with_joined_phrases(sample: AnnotatedSample) -> AnnotatedSample:
    """Where a caption has "[a man] in [a red shirt]", the whole of that also refers to the man."""
    spans = sorted(
        (query.start, query.end, query.boxes)
        for query in sample.queries
        if query.boxes and query.start is not None and query.end is not None
    )
    joined = [
        AnnotatedQuery(text=sample.text[start:end], boxes=boxes, absent=False, origin="generated")
        for (start, gap_start, boxes), (gap_end, end, _) in pairwise(spans)
        if sample.text and _LINK.fullmatch(sample.text[gap_start:gap_end])
    ]
    return replace(sample, queries=(*sample.queries, *joined))


def examples_of(
    samples: Sequence[AnnotatedSample], queries_each: int, seed: int, *, balance: bool
) -> list[AnnotatedSample]:
    """Pieces of the samples with a few queries each. `balance` repeats those of the smaller sources."""
    sizes: Counter[str] = Counter()
    for sample in samples:
        sizes[sample.source] += len(sample.queries)
    chance = random.Random(seed)
    return [
        piece
        for sample in samples
        if sample.queries
        for _ in range(min(round((max(sizes.values()) / sizes[sample.source]) ** 0.5), 3) if balance else 1)
        for piece in _pieces(sample, queries_each, chance)
    ]


def _pieces(sample: AnnotatedSample, size: int, chance: random.Random) -> Iterator[AnnotatedSample]:
    distinct = list({(query.text.lower(), query.boxes): query for query in sample.queries}.values())
    chance.shuffle(distinct)
    for start in range(0, len(distinct), size):
        yield replace(sample, queries=tuple(distinct[start : start + size]))
