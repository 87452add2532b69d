"""A question about one image, which can be put in this process or sent to another."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

from groundset.errors import GroundsetError, Rejection
from groundset.filters.cascade import Readings
from groundset.images import decode_image
from groundset.pipeline.scoring.judges import Judges


class NeedsPixels(Exception):
    """The stored readings do not settle the question."""


@dataclass(frozen=True)
class Question:
    method: Literal["judge", "is_explicit"]
    arguments: tuple[Any, ...]

    def put(self, judges: Judges, readings: Readings, content: bytes | None) -> Any:
        """Adds to `readings` whatever had to be measured on the image file's `content`."""

        @functools.cache
        def image() -> Any:
            if content is None:
                raise NeedsPixels
            return decode_image(content)

        try:
            return getattr(judges, self.method)(readings, image, *self.arguments)
        except (NeedsPixels, Rejection, GroundsetError):
            raise
        except Exception as error:  # such as running out of memory: one image must not end the run
            raise Rejection("scoring_failed", f"{type(error).__name__}: {error}", may_pass=True) from None
