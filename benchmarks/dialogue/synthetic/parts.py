"""The dev part is for tuning. The test part is only ever measured."""

from pathlib import Path

from benchmarks.dialogue.synthetic.clip import Clip
from benchmarks.dialogue.synthetic.photographs import photograph_clips
from benchmarks.dialogue.synthetic.streets import street_clips


def clips_of(part: str, data: Path) -> list[Clip]:
    streets = street_clips(data / "mot15", part)
    return [*photograph_clips(data / "coco", part, streets), *streets]
