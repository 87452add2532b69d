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


class Patch:
    """The pixels of a box."""

    def __init__(self, image: Image.Image, box: Box) -> None:
        small = image.resize((_SIDE, _SIDE), Image.Resampling.NEAREST, box)
        self._hue, self._saturation, self._value = np.asarray(small.convert("HSV")).reshape(-1, 3).T / 255

    def surely(self, colour: str) -> float:
        """The share of the pixels that anyone would call by the name."""
        return self._share(COLOURS[colour].surely)

    def perhaps(self, colour: str) -> float:
        """The share that someone might."""
        return self._share(COLOURS[colour].perhaps)

    def _share(self, wanted: _Range) -> float:
        first, last = wanted.hue
        in_hue = (self._hue * 360 - first) % 360 <= ((last - first) % 360 or 360)
        return float(
            np.mean(
                in_hue & _within(self._saturation, wanted.saturation) & _within(self._value, wanted.value)
            )
        )


def _within(values: NDArray[np.float64], limits: tuple[float, float]) -> NDArray[np.bool_]:
    return (limits[0] <= values) & (values <= limits[1])
