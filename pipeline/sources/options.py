"""The options that say how to read the input."""

from typing import Annotated

from msgspec import Meta

from groundset.options import Options


class ReadOptions(Options, frozen=True):
    image_root: Annotated[
        str | None, Meta(description="the folder that image paths start from (default: the input file's)")
    ] = None
