"""Reads text and JSON, with errors that name the file."""

from pathlib import Path
from typing import Any

import msgspec

from groundset.errors import GroundsetError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise GroundsetError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from None
    except OSError as error:
        raise GroundsetError(f"{path} cannot be read: {error.strerror}.") from None


def read_json(path: Path, kind: Any) -> Any:
    try:
        return msgspec.json.decode(read_text(path), type=kind, strict=False)
    except msgspec.DecodeError as error:
        raise GroundsetError(f"{path} cannot be used: {error}") from None
