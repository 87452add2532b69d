"""Keeps every picture of an evaluation split out of training."""

import logging
from collections.abc import Sequence

from groundset.annotated import AnnotatedSample
from groundset.training.data.pictures import image_key

log = logging.getLogger(__name__)


def training_samples(samples: Sequence[AnnotatedSample]) -> list[AnnotatedSample]:
    held_out = {image_key(sample) for sample in samples if sample.split != "train"}
    train = [sample for sample in samples if sample.split == "train"]
    kept = [sample for sample in train if image_key(sample) not in held_out]
    log.info(f"Left out {len(train) - len(kept):,} training samples whose picture is in an evaluation split.")
    return kept
