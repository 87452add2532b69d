"""Draws answers onto a copy of their image, with a key beneath it."""

from collections.abc import Sequence
from itertools import cycle

from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont, ImageOps

from groundset.training.grounding.answers import Answer

_COLOURS = ("#e6194b", "#4363d8", "#2e8b3d", "#e06f00", "#911eb4", "#008b9c", "#c71fbd", "#9a6324")


def draw_answers(image: Image.Image, answers: Sequence[Answer]) -> Image.Image:
    size = max(image.width // 32, 11)
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), size)
    line = size * 3 // 2
    canvas = ImageOps.expand(image, (0, 0, 0, line * len(answers) + size // 2), "white")
    pen = ImageDraw.Draw(canvas)
    for row, (answer, colour) in enumerate(zip(answers, cycle(_COLOURS))):
        for box in answer.boxes:
            pen.rectangle(box, outline=colour, width=max(size // 5, 2))
            pen.text(
                (box[0] + size / 3, box[1] + size / 4),
                str(row + 1),
                "white",
                font,
                stroke_width=2,
                stroke_fill=colour,
            )
        verdict = f"{answer.scores[0]:.2f}" if answer.boxes else "not in the picture"
        key = f"{row + 1}. {' '.join(answer.phrase.split())}: {verdict}"
        pen.text(
            (size / 2, image.height + size / 2 + row * line), key, colour if answer.boxes else "#555", font
        )
    return canvas
