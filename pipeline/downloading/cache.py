"""The folder of downloaded images and lasting failures. Each is one file, named by its URL's hash."""

import asyncio
import hashlib
import os
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

import msgspec

from groundset.errors import GroundsetError, Rejection
from groundset.files import write_atomically

FORMAT = 1

_ABANDONED_AFTER = 24 * 3600  # younger scratch files may belong to another process


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._scratch = folder / "partial"
        self._check_format()
        self._scratch.mkdir(exist_ok=True)
        for leftover in self._scratch.iterdir():
            with suppress(FileNotFoundError):
                if time.time() - leftover.stat().st_mtime > _ABANDONED_AFTER:
                    leftover.unlink()

    def _check_format(self) -> None:
        marker = self._folder / "format"
        if not marker.exists():
            write_atomically(marker, b"%d\n" % FORMAT)
        found = marker.read_text(errors="replace").strip()
        if found != str(FORMAT):
            raise GroundsetError(
                f"The downloads in {self._folder} have format {found!r}, and this version reads {FORMAT}. "
                "Use the version that wrote them, or move the folder away."
            )

    def image_path(self, url: str) -> Path:
        key = hashlib.sha256(url.encode()).hexdigest()
        return self._folder / key[:2] / key

    def _failure_path(self, url: str) -> Path:
        return self.image_path(url).with_suffix(".failed")

    def failure(self, url: str) -> Rejection | None:
        try:
            reason, detail = msgspec.json.decode(self._failure_path(url).read_bytes(), type=tuple[str, str])
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return Rejection(reason, detail)

    async def store_failure(self, url: str, rejection: Rejection) -> None:
        record = msgspec.json.encode((rejection.reason, rejection.detail))
        await asyncio.to_thread(write_atomically, self._failure_path(url), record)

    async def store_image(self, url: str, chunks: AsyncIterator[bytes]) -> Path:
        """Streams to disk, so that many large downloads at once take little memory."""
        scratch, target = self._scratch / uuid.uuid4().hex, self.image_path(url)
        try:
            with scratch.open("wb") as file:
                async for chunk in chunks:
                    file.write(chunk)
            await asyncio.to_thread(_commit, scratch, target)
        except BaseException:
            scratch.unlink(missing_ok=True)
            raise
        return target


def _commit(scratch: Path, target: Path) -> None:
    with scratch.open("r+b") as written:
        os.fsync(written.fileno())
    target.parent.mkdir(exist_ok=True)
    scratch.replace(target)
