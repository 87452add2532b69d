"""Keeps every picture of an evaluation split out of training."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from groundset.annotated import AnnotatedSample
from groundset.errors import GroundsetError
from groundset.splits import LOOKALIKE_BITS, WITHHELD, fingerprint
from groundset.training.data.pictures import image_bytes, image_key

log = logging.getLogger(__name__)

_Collections = dict[str, dict[str, AnnotatedSample]]  # a sample of each picture, by collection and key


def training_samples(samples: Sequence[AnnotatedSample]) -> list[AnnotatedSample]:
    """The train-split samples whose picture is in no other split. Give it every split of every dataset."""
    train = [sample for sample in samples if sample.split == "train"]
    held_out = [sample for sample in samples if sample.split != "train"]
    leaking = set(map(image_key, held_out))
    leaking |= _lookalikes(_collections(train), _collections(held_out))
    kept = [sample for sample in train if image_key(sample) not in leaking]
    if dropped := len(train) - len(kept) + sum(sample.split == WITHHELD for sample in held_out):
        log.info(f"Left {dropped:,} samples out of training, as their pictures are in an evaluation split.")
    return kept


def _collections(samples: list[AnnotatedSample]) -> _Collections:
    """Within COCO, Flickr or one dataset's folder, ids and splits already account for copies."""
    collections: _Collections = defaultdict(dict)
    for sample in samples:
        name = sample.image_id.partition("/")[0] if sample.image_id else str(Path(sample.image.path).parent)
        collections[name][image_key(sample)] = sample
    return collections


def _lookalikes(train: _Collections, held_out: _Collections) -> set[str]:
    """The training pictures of which another collection holds out a resized or recompressed copy."""
    theirs = {name: _fingerprints(pictures) for name, pictures in held_out.items() if train.keys() - {name}}
    found = set()
    for name, pictures in train.items():
        if foreign := [prints for other, prints in theirs.items() if other != name]:
            others = np.concatenate(foreign)
            for key, own in zip(pictures, _fingerprints(pictures), strict=True):
                if np.bitwise_count(others ^ own).sum(axis=1).min() <= LOOKALIKE_BITS:
                    found.add(key)
    return found


def _fingerprints(pictures: dict[str, AnnotatedSample]) -> NDArray[np.uint64]:
    with ThreadPoolExecutor(4) as pool:
        return np.frombuffer(b"".join(pool.map(_fingerprint, pictures.values())), np.uint64).reshape(-1, 4)


def _fingerprint(sample: AnnotatedSample) -> bytes:
    try:
        return fingerprint(image_bytes(sample))
    except OSError as error:
        raise GroundsetError(f"{sample.image.path}, the image of {sample.sample_id}: {error}") from None
