"""What a task records of its sample. It is all that pulling needs to read the task's annotations."""

from typing import Literal

from msgspec import Struct

FIELD = "groundset"
"""The key of the task's data that holds a `PushedSample`."""

# The names of the controls in pushing/screen.xml.
BOX_CONTROL = "box"
ABSENT_CONTROL = "absent"
REWORD_CONTROL = "reword"
UNUSABLE_CONTROL = "unusable"


class PushedQuery(Struct, frozen=True, omit_defaults=True):
    text: str
    start: int | None = None
    end: int | None = None
    proposed: int | None = None  # how many boxes were pre-filled; 0 means that "absent" was


class PushedSample(Struct, frozen=True):
    version: Literal[1]
    sample_id: str
    post_id: str
    image_index: int | None
    suffix: str
    width: int
    height: int
    queries: dict[str, PushedQuery]  # by the label that annotations use
    proposer: str | None


def label(row: int) -> str:
    """What annotations call the query in that row of the screen."""
    return f"q{row}"
