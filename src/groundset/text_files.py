"""Reads users' text and JSON, with errors that name the file."""

import io
from pathlib import Path
from typing import TypeVar

import msgspec

from groundset.errors import GroundsetError

T = TypeVar("T")


def read_text(path: Path) -> str:
    try:
        return decoded(path.read_bytes(), path)
    except OSError as error:
        raise GroundsetError(f"{path} cannot be read: {error.strerror}.") from None


def decoded(data: bytes, where: object) -> str:
    """Every line ends in a plain newline."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise GroundsetError(f"{where} is not UTF-8 text ({error}). Save it as UTF-8.") from None


def read_json(path: Path, kind: type[T]) -> T:
    """Builds only the fields of `kind`, which spares the memory that COCO's masks would take."""
    try:
        return msgspec.json.decode(read_text(path), type=kind, strict=False)
    except msgspec.DecodeError as error:
        raise GroundsetError(f"{path}: {error}") from None
