"""Recall on the synthetic clips, and the speed of the streaming object on them."""

import sys
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from benchmarks.dialogue.annotating import annotated
from benchmarks.dialogue.synthetic.clip import Clip
from benchmarks.dialogue.synthetic.parts import clips_of
from groundset import DialogueGrounder, Grounder
from groundset.training.dialogue.evaluation.recall import Case, break_down
from groundset.training.dialogue.evaluation.table import ROWS, Row, compare, table_lines
from groundset.training.dialogue.options import DialogueOptions

TIMED_CLIPS = 2
_RESAMPLES = 2000


def measure_synthetic(grounder: Grounder, data: Path, part: str, rows: Mapping[str, Row] = ROWS) -> dict:
    cases = compare(grounder, list(map(annotated, clips_of(part, data))), DialogueOptions(), rows)
    table = {name: break_down(row) for name, row in cases.items()}
    print("\n".join(table_lines(table)), file=sys.stderr)
    gains = {name: _gain(cases["baseline"], row) for name, row in cases.items() if name != "baseline"}
    return {"gains": gains, "recall": {name: row.overall for name, row in table.items()}}


def _gain(before: list[Case], after: list[Case]) -> dict[str, object]:
    """In Recall@1, with a 95% interval from resampling whole scenes."""
    counts, gained = Counter(case.dialogue for case in before), Counter()
    for old, new in zip(before, after, strict=True):
        gained[old.dialogue] += (new.rank == 1) - (old.rank == 1)
    scenes = np.array([(gained[scene], count) for scene, count in counts.items()])
    drawn = np.random.default_rng(0).choice(scenes, (_RESAMPLES, len(scenes))).sum(1)
    interval = np.percentile(drawn[:, 0] / drawn[:, 1], (2.5, 97.5))
    return {"gain": round(gained.total() / len(before), 4), "interval": interval.round(4).tolist()}


def measure_speed(grounder: Grounder, data: Path) -> dict[str, float]:
    """With the default options, from decoded frames and plain text to answers. Nothing is cached."""
    warm_up, *clips = clips_of("test", data)[: TIMED_CLIPS + 1]
    _play(grounder, warm_up, 2)
    frames, wall, cpu = np.sum([_play(grounder, clip, len(clip.boxes)) for clip in clips], 0).tolist()
    return {"fps": round(frames / wall, 2), "cpu_seconds_per_frame": round(cpu / frames, 3)}


def _play(grounder: Grounder, clip: Clip, seconds: int) -> tuple[int, float, float]:
    images, lines = list(map(clip.frame, range(seconds))), {line.second: line.text for line in clip.lines}
    stream = DialogueGrounder(grounder)
    wall, cpu = time.perf_counter(), time.process_time()
    for second, image in enumerate(images):
        if second in lines:
            stream.hear(lines[second], second)
        stream.watch(image, second)
    return seconds, time.perf_counter() - wall, time.process_time() - cpu
