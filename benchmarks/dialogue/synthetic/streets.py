"""Model-written dialogues over two real MOT15 sequences.

Those last three and five seconds, so they are played five times slower: a clip has every fifth frame.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.dialogue.synthetic.clip import Clip, Line
from groundset.boxes import clip
from groundset.images import decode_image
from groundset.records import Box

SEQUENCES = {"dev": "TUD-Campus", "test": "TUD-Stadtmitte"}
SIZE = (640, 480)
_EVERY = 5
_DIALOGUES = {
    "dev": [
        {
            0: "Who is the [man:1] in the brown sweater?",
            2: "I don't know. The [man:1] seems to be in a hurry.",
            4: "And the tall [man:3] with the hood?",
            7: "[He:3] is in my chemistry class.",
            9: "I think the tall [man:3] is late as well.",
            12: "The [person:4] in the orange jacket is leaving too.",
        },
        {
            0: "Look at the [man:2] in the black jacket and jeans.",
            3: "Is the [man:2] going to the library?",
            6: "Probably. Here comes a [man:7] in a white shirt.",
            9: "Yes, I have met that [man:7] somewhere.",
            12: "Shall we say hello to [him:7]?",
        },
    ],
    "test": [
        {
            0: "Did you see the [woman:1] in the red coat?",
            2: "Yes, the [woman:1] is just leaving.",
            4: "There is an old [man:3] with white hair.",
            8: "The [man:3] has been standing there for ages.",
            12: "Maybe [he:3] is choosing a present.",
            15: "The [woman:6] in the white coat has been shopping.",
            20: "That [woman:6] is coming our way.",
        },
        {
            0: "Follow the [woman:2] in the brown jacket.",
            4: "Is the [woman:2] alone?",
            8: "I think so. Watch the [man:4] in the black jacket too.",
            12: "The [woman:2] is catching up with the [man:4].",
            16: "Now look at the [man:7] in the light blue jeans.",
            19: "Where is the [man:7] going?",
            22: "[He:7] is walking to the door.",
        },
    ],
}


def street_clips(mot15: Path, part: str) -> list[Clip]:
    folder = mot15 / SEQUENCES[part]
    boxes = true_boxes(folder)[::_EVERY]
    return [
        Clip(
            folder.name,
            SIZE,
            [Line.parse(*line) for line in dialogue.items()],
            boxes,
            lambda second: street_frame(folder, second * _EVERY),
        )
        for dialogue in _DIALOGUES[part]
    ]


def street_frame(folder: Path, index: int) -> Image.Image:
    return decode_image((folder / "img1" / f"{index + 1:06}.jpg").read_bytes())


def true_boxes(folder: Path) -> list[dict[str, Box]]:
    rows = np.loadtxt(folder / "gt" / "gt.txt", delimiter=",")
    frames: list[dict[str, Box]] = [{} for _ in range(int(rows[:, 0].max()))]
    for frame, instance, x, y, width, height in rows[:, :6].tolist():
        frames[int(frame) - 1][str(int(instance))] = clip((x, y, x + width, y + height), *SIZE)
    return frames
