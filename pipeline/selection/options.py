"""Images from outside the run that its samples must not repeat."""

from typing import Annotated

from msgspec import Meta

from groundset.options import Options


class ReferenceOptions(Options, frozen=True):
    earlier_runs: Annotated[
        tuple[str, ...], Meta(description="a finished run whose samples must not recur; repeatable")
    ] = ()
    evaluation_set: Annotated[
        tuple[str, ...],
        Meta(description="a folder of images or of annotated shards whose copies are rejected; repeatable"),
    ] = ()
