"""Calls to S3 and Google Cloud Storage that wait out an outage, and never pass one off as a bad file."""

import io
import logging
import os
import time
from typing import Any

import aiohttp
import fsspec

from groundset.errors import GroundsetError, extra
from groundset.waiting import backoff

log = logging.getLogger(__name__)

EXTRAS = {"s3": "s3", "gs": "gcs"}
PATIENCE_SECONDS = 600
_BLOCK_BYTES = 4 * 2**20


def client(url: str) -> fsspec.AbstractFileSystem:
    scheme = url.partition("://")[0]
    # Otherwise gcsfs first asks for the bucket's layout over gRPC, which many networks block.
    os.environ.setdefault("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    try:
        # Other workers write to the same folder, so a remembered listing would be wrong.
        return fsspec.filesystem(scheme, use_listings_cache=False)
    except ImportError:
        raise GroundsetError(f"{url} needs {extra(EXTRAS[scheme])}") from None


def call(url: str, method: str, *arguments: Any, **options: Any) -> Any:
    """Calls one of fsspec's methods. Raises `FileNotFoundError`, `GroundsetError` and nothing else."""
    deadline, failures = time.monotonic() + PATIENCE_SECONDS, 0
    while True:
        try:
            return getattr(client(url), method)(*arguments, **options)
        except (FileNotFoundError, GroundsetError):
            raise
        except Exception as error:
            if not _may_pass(error) or time.monotonic() > deadline:
                raise GroundsetError(f"{url} cannot be used: {type(error).__name__}: {error}") from None
            if (failures := failures + 1) == 1:
                log.warning("%s does not answer. Trying for %d minutes.", url, PATIENCE_SECONDS // 60)
            time.sleep(backoff(failures))


def _may_pass(error: BaseException | None) -> bool:
    while error:
        reply = getattr(error, "response", None)
        if isinstance(reply, dict):  # S3's
            status = reply.get("ResponseMetadata", {}).get("HTTPStatusCode")
        else:
            status = getattr(error, "status", None) or getattr(error, "code", None)
        if isinstance(status, int):
            return status >= 500 or status in (408, 429)
        if isinstance(error, ConnectionError | TimeoutError | aiohttp.ClientError):
            return True
        error = error.__cause__ or error.__context__
    return False


class ObjectStream(io.BufferedReader):
    """Reads an object block by block."""

    def __init__(self, url: str) -> None:
        super().__init__(_Ranges(url), _BLOCK_BYTES)
        self._url = url

    def __str__(self) -> str:
        return self._url


class _Ranges(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self._url = url
        self._size: int = call(url, "size", url)
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        if end <= self._position:
            return 0
        data = call(self._url, "cat_file", self._url, start=self._position, end=end)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
