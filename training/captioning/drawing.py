"""A picture of the attention at each word."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont, ImageOps

_TILE = 224
_COLUMNS = 5
_MARGIN, _LINE = 8, 30
_DARKEST = 0.15


def draw_attention(image: Image.Image, words: Sequence[str], attention: np.ndarray) -> Image.Image:
    """The image, and then a copy for each word that is lit where the model looked."""
    width, height = (max(side * _TILE // max(image.size), 1) for side in image.size)
    plain = image.resize((width, height))
    tiles = [("", plain)]
    for word, weights in zip(words, attention, strict=True):
        light = _DARKEST + (1 - _DARKEST) * weights / weights.max()
        mask = Image.fromarray((255 * light).astype(np.uint8)).resize(plain.size, Image.Resampling.BICUBIC)
        tiles.append((word, Image.composite(plain, Image.new("RGB", plain.size), mask)))

    across, down = _TILE + _MARGIN, plain.height + _LINE
    columns, rows = min(len(tiles), _COLUMNS), math.ceil(len(tiles) / _COLUMNS)
    sheet = Image.new("RGB", (columns * across, rows * down), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 18)
    for number, (word, tile) in enumerate(tiles):
        left, top = number % _COLUMNS * across, number // _COLUMNS * down
        sheet.paste(tile, (left, top))
        pen.text((left, top + plain.height + 2), word, "black", font)
    return ImageOps.expand(sheet, (_MARGIN, _MARGIN, 0, 0), "white")
