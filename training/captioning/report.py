"""Scores a finished captioner on images that it did not learn from."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from groundset.files import write_atomically
from groundset.training.captioning.captioner import Captioner
from groundset.training.captioning.formats import Captioned
from groundset.training.captioning.metrics import Scorer, Scores

SCORES_FILE = "scores.json"


def write_report(folder: Path, captioner: Captioner, split: str, images: Sequence[Captioned]) -> Scores:
    samples, references = zip(*images, strict=True)
    captions = captioner.caption_samples(samples)
    scores = Scorer()(captions, references)
    written = {sample.sample_id: caption for sample, caption in zip(samples, captions, strict=True)}
    report = {"version": 1, "split": split, **msgspec.structs.asdict(scores), "captions": written}
    write_atomically(folder / SCORES_FILE, msgspec.json.format(msgspec.json.encode(report)))
    return scores
