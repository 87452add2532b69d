"""Keeps two commands out of one folder."""

from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from groundset.errors import GroundsetError


def locked(file: Path, refusal: str) -> AbstractContextManager[object]:
    """Holds the lock file until the block or the process ends. If another has it, raises `refusal`."""
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(file).acquire(blocking=False)
    except Timeout:
        raise GroundsetError(refusal) from None
