"""The same few operations on a path and on an object's URL. No reader ever sees half of a file."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from upath import UPath

from groundset.errors import GroundsetError, Rejection
from groundset.files import atomic_path, write_atomically
from groundset.images import check_image_size, read_image_file
from groundset.pipeline.storage.object_stores import EXTRAS, ObjectStream, call, client

AnyPath = Path | UPath

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

_SCHEME = re.compile(r"([a-z][a-z0-9]+)://")


def is_url(text: str) -> bool:
    return _SCHEME.match(text) is not None


def location(text: str) -> AnyPath:
    """An absolute path, or an object's URL."""
    if not (scheme := _SCHEME.match(text)):
        return Path(text).expanduser().absolute()
    if scheme[1] not in EXTRAS:
        raise GroundsetError(f"{text} is not a path, an s3:// URL or a gs:// URL.")
    client(text)  # says which extra is missing
    return UPath(text.rstrip("/"))


def _remote(path: UPath, method: str, *arguments: Any, **options: Any) -> Any:
    return call(str(path), method, str(path), *arguments, **options)


def read(path: AnyPath) -> bytes:
    return path.read_bytes() if isinstance(path, Path) else _remote(path, "cat_file")


def read_if_there(path: AnyPath) -> bytes | None:
    try:
        return read(path)
    except FileNotFoundError:
        return None


def read_image(path: AnyPath) -> bytes:
    """Raises `Rejection` if the image is missing or too large."""
    if isinstance(path, Path):
        return read_image_file(path)
    try:
        check_image_size(_remote(path, "size"))
        return read(path)
    except FileNotFoundError:
        raise Rejection("missing_image", f"{path}: No such object", may_pass=True) from None


def open_stream(path: AnyPath) -> IO[bytes]:
    return path.open("rb") if isinstance(path, Path) else ObjectStream(str(path))


def source(path: AnyPath) -> Any:
    """What Arrow reads a file from."""
    return path if isinstance(path, Path) else open_stream(path)


def version(path: AnyPath) -> list[Any] | None:
    """Changes when the file does, and is None if there is no such file."""
    try:
        if isinstance(path, Path):
            status = path.stat()  # the change time catches edits that restore the modification time
            return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        found = _remote(path, "info")
    except OSError:
        return None
    return [found["size"], found.get("ETag") or found.get("generation")] if found["type"] == "file" else None


def is_file(path: AnyPath) -> bool:
    try:
        return path.is_file() if isinstance(path, Path) else version(path) is not None
    except OSError:  # such as a name that is too long
        return False


def exists(path: AnyPath) -> bool:
    return path.exists() if isinstance(path, Path) else _remote(path, "exists")


def files_under(folder: AnyPath) -> list[AnyPath]:
    """The files at any depth, in order, but for hidden ones. A missing folder has none."""
    found: list[AnyPath]
    if isinstance(folder, Path):
        found = [path for path in folder.rglob("*") if path.is_file()]
    else:
        names = _remote(folder, "find") if exists(folder) else []
        found = [UPath(f"{folder.protocol}://{name}") for name in names if not name.endswith("/")]
    return sorted((path for path in found if not path.name.startswith(".")), key=str)


def write(path: AnyPath, data: bytes) -> None:
    if isinstance(path, Path):
        write_atomically(path, data)
    else:
        _remote(path, "pipe_file", data)


def jot(path: AnyPath, data: bytes) -> None:
    """Writes cheaply, for a file whose readers cope with finding it cut short."""
    if not isinstance(path, Path):
        return write(path, data)
    try:
        path.write_bytes(data)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return None


@contextmanager
def writing(path: AnyPath) -> Iterator[Path]:
    """Yields a local scratch path, which becomes `path` if the block succeeds."""
    if isinstance(path, Path):
        with atomic_path(path) as scratch:
            yield scratch
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield (scratch := Path(folder, "upload"))
            call(str(path), "put_file", str(scratch), str(path))


def move(path: AnyPath, target: AnyPath) -> None:
    if isinstance(path, Path):
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(str(target))
    else:
        _remote(path, "cp_file", str(target))
        remove(path)


def remove(path: AnyPath) -> None:
    with suppress(FileNotFoundError):
        if isinstance(path, Path):
            path.unlink()
        else:
            _remote(path, "rm_file")


def remove_folder(folder: AnyPath) -> None:
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)
    else:
        in_parallel(remove, files_under(folder))


def in_parallel(
    request: Callable[[ItemT], ResultT], items: Iterable[ItemT], at_once: int = 16
) -> list[ResultT]:
    """Overlaps calls that mostly wait for the disk or the network."""
    with ThreadPoolExecutor(at_once) as threads:
        return list(threads.map(request, items))
