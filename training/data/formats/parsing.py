"""From files to typed records, with errors that name the file and the record."""

import json
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from groundset.errors import GroundsetError

T = TypeVar("T")


def read_text(path: Path) -> str:
    return decoded(path.read_bytes(), path)


def decoded(data: bytes, where: object) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GroundsetError(f"{where} is not UTF-8: {error}") from None


def read_json(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(read_text(path), type=kind, strict=False)
    except msgspec.DecodeError as error:
        raise GroundsetError(f"{path}: {error}") from None


def json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    """Each line's place and value."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if line.strip():
                yield f"{path}, line {number}", json.loads(line)
        except ValueError as error:
            raise GroundsetError(f"{path}, line {number} is not JSON: {error}") from None


def typed(value: Any, kind: type[T], where: str) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise GroundsetError(f"{where}: {error}") from None


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only plain data is safe to load")


def read_pickle(path: Path) -> Any:
    """Lists, dicts, strings and numbers only: a pickle that names any class or function could run code."""
    with path.open("rb") as file:
        try:
            return _PlainUnpickler(file, encoding="utf-8").load()
        except Exception as error:  # a damaged pickle raises many kinds
            raise GroundsetError(f"{path} cannot be read as a pickle: {error}") from None
