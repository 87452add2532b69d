"""A row is one image of a post, or a record that has none. Rows travel in units, which are files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from groundset.errors import Rejection
from groundset.files import write_atomically
from groundset.pipeline.run_folder import RunFolder
from groundset.records import Post, PostImage, Query


class Failure(msgspec.Struct, frozen=True):
    reason: str
    detail: str | None = None
    may_pass: bool = False

    @classmethod
    def of(cls, rejection: Rejection) -> "Failure":
        return cls(rejection.reason, rejection.detail, rejection.may_pass)


class Row(msgspec.Struct, omit_defaults=True, kw_only=True):
    origin: str
    post_id: str | None
    post: Post | None = None  # without its images
    image: PostImage | None = None
    image_index: int | None = None
    queries: list[Query] | None = None
    file: str | None = None  # where the image's bytes are on this machine
    scores: dict[str, Any] = {}
    failure: Failure | None = None  # why it never got through the models


@dataclass(frozen=True)
class Unit:
    """A few dozen rows, scored and committed together. Only this small handle passes through Beam."""

    index: int
    key: str  # a hash of the rows, their image files and the job's fingerprint
    run_rows: int

    def planned(self, folder: RunFolder) -> Path:
        return folder.work / "planned" / self.key

    def scored(self, folder: RunFolder) -> Path:
        return folder.work / "scored" / self.key


def write_rows(path: Path, rows: list[Row]) -> None:
    write_atomically(path, msgspec.msgpack.encode(rows))


def read_rows(path: Path) -> list[Row]:
    return msgspec.msgpack.decode(path.read_bytes(), type=list[Row])
