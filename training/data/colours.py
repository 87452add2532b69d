"""Names the colours of pixels, strictly to say that a colour is there, and loosely to say that it is not."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from groundset.records import Box

_SIDE = 32


class _Range(NamedTuple):
    hue: tuple[int, int] = (0, 360)  # degrees, going round through 0 where the first is the larger
    saturation: tuple[float, float] = (0, 1)
    value: tuple[float, float] = (0, 1)


class _Colour(NamedTuple):
    surely: _Range
    perhaps: _Range


COLOURS = {
    "red": _Colour(_Range((345, 10), (0.6, 1), (0.35, 1)), _Range((325, 16), (0.4, 1), (0.15, 1))),
    "orange": _Colour(_Range((18, 36), (0.75, 1), (0.75, 1)), _Range((5, 42), (0.5, 1), (0.5, 1))),
    "yellow": _Colour(_Range((45, 62), (0.55, 1), (0.65, 1)), _Range((36, 75), (0.3, 1), (0.45, 1))),
    "green": _Colour(_Range((85, 160), (0.4, 1), (0.25, 1)), _Range((58, 185), (0.14, 1), (0.12, 1))),
    "blue": _Colour(_Range((200, 240), (0.5, 1), (0.35, 1)), _Range((175, 260), (0.14, 1), (0.12, 1))),
    "purple": _Colour(_Range((265, 295), (0.35, 1), (0.3, 1)), _Range((240, 335), (0.15, 1), (0.15, 1))),
    "pink": _Colour(_Range((315, 345), (0.25, 0.7), (0.7, 1)), _Range((290, 12), (0.12, 0.85), (0.45, 1))),
    "brown": _Colour(_Range((15, 35), (0.45, 1), (0.2, 0.55)), _Range((355, 50), (0.15, 1), (0.1, 0.9))),
    "black": _Colour(_Range(saturation=(0, 0.6), value=(0, 0.16)), _Range(value=(0, 0.33))),
    "white": _Colour(
        _Range(saturation=(0, 0.12), value=(0.8, 1)), _Range(saturation=(0, 0.3), value=(0.55, 1))
    ),
    "gray": _Colour(
        _Range(saturation=(0, 0.06), value=(0.35, 0.55)), _Range(saturation=(0, 0.25), value=(0.15, 0.85))
    ),
}


def _table(wanted: _Range) -> NDArray[np.bool_]:
    """For each of hue, saturation and value, which of its 256 levels are in the range."""
    levels, (first, last) = np.linspace(0, 1, 256), wanted.hue
    hues = (levels * 360 - first) % 360 <= ((last - first) % 360 or 360)
    return np.stack([hues, *((low <= levels) & (levels <= high) for low, high in wanted[1:])])


_SURELY = np.stack([_table(colour.surely) for colour in COLOURS.values()], axis=-1)
_PERHAPS = np.stack([_table(colour.perhaps) for colour in COLOURS.values()], axis=-1)


def sure_shares(image: Image.Image, box: Box) -> dict[str, float]:
    """For each colour, the share of the box's pixels that anyone would call by its name."""
    return _shares(image, box, _SURELY)


def possible_shares(image: Image.Image, box: Box) -> dict[str, float]:
    """The share that someone might."""
    return _shares(image, box, _PERHAPS)


def colour_names(hsv: NDArray[np.uint8]) -> NDArray[np.float32]:
    """For each pixel and colour: 1 if it surely has that name, a half if it might, and otherwise 0."""
    hue, saturation, value = np.moveaxis(hsv, -1, 0)
    surely, perhaps = (_matching(hue, saturation, value, tables) for tables in (_SURELY, _PERHAPS))
    return (np.add(surely, perhaps, dtype=np.uint8) / 2).astype(np.float32)


def is_monochrome(image: Image.Image) -> bool:
    """A black-and-white photo does not say what colour anything was."""
    return bool(np.quantile(_pixels(image, (0, 0, *image.size))[1], 0.95) < 25)


def brightness(image: Image.Image, box: Box) -> float:
    return float(_pixels(image, box)[2].mean() / 255)


def _shares(image: Image.Image, box: Box, tables: NDArray[np.bool_]) -> dict[str, float]:
    hue, saturation, value = _pixels(image, box)
    return dict(zip(COLOURS, _matching(hue, saturation, value, tables).mean(axis=0).tolist(), strict=True))


def _matching(
    hue: np.ndarray, saturation: np.ndarray, value: np.ndarray, tables: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    return tables[0].take(hue, 0) & tables[1].take(saturation, 0) & tables[2].take(value, 0)


def _pixels(image: Image.Image, box: Box) -> NDArray[np.uint8]:
    small = image.resize((_SIDE, _SIDE), Image.Resampling.NEAREST, box)
    return np.asarray(small.convert("HSV")).reshape(-1, 3).T
