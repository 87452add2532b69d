"""Expands the files, folders and globs that the user names."""

import glob
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from groundset.errors import GroundsetError
from groundset.pipeline.storage.files import AnyPath, is_file, location
from groundset.pipeline.storage.object_stores import call

logger = logging.getLogger(__name__)

_MOST_WARNINGS = 20
_DATA_NAME = re.compile(r"\.(jsonl?|ndjson|csv|tsv|parquet|tar|tgz|gz|zst|bz2|xz)$", re.IGNORECASE)
# Documents and code may quote a record, and unfinished downloads repeat some.
_OTHER_NAME = re.compile(
    r"\.(jpe?g|png|gif|webp|avif|hei[cf]|bmp|tiff?|mp4|md|rst|html?|py|ipynb|log|bak|part|tmp)$|~$|^readme",
    re.IGNORECASE,
)


def list_files(
    patterns: Sequence[str], exclude: AnyPath | None, objection: Callable[[AnyPath], str | None]
) -> list[AnyPath]:
    """`objection` says why a file that was found, not named, is no input. Links are left unresolved."""
    if not patterns:
        raise GroundsetError("No input was given.")
    exclude = exclude and exclude.resolve()
    on_disk = exclude if isinstance(exclude, Path) else None
    files: dict[AnyPath, AnyPath] = {}
    for pattern in patterns:
        path = location(pattern)
        if path.resolve() == exclude:
            raise GroundsetError(f"{pattern} is both input and output. Give the output its own folder.")
        if is_file(path):
            found = [path]
        elif not isinstance(path, Path):
            found = _holding_posts(pattern, _objects(path, exclude), objection)
        elif path.is_dir():
            found = _holding_posts(pattern, _files(_walk(path, on_disk)), objection)
        elif path.exists():
            raise GroundsetError(f"{pattern} is a pipe or a device. Save the posts to a file first.")
        else:
            found = _holding_posts(pattern, _files(_expand(pattern, on_disk)), objection)
        for file in found:
            files.setdefault(file.parent.resolve() / file.name, file)
    return [file for file in files if not _repeats_a_shard(file, files)]


def _files(paths: Iterator[Path]) -> list[AnyPath]:
    return [path for path in paths if not _OTHER_NAME.search(path.name) and path.is_file()]


def _objects(pattern: AnyPath, exclude: AnyPath | None) -> list[AnyPath]:
    """The objects under a prefix or matching a glob, less those that `_walk` would pass over."""
    url = str(pattern)
    scheme, _, top = url.partition("://")
    try:
        matches = call(url, "glob", url, detail=True) if glob.has_magic(url) else {top: {"type": "directory"}}
        names = {name for name, found in matches.items() if found["type"] == "file"}
        names = names.union(*(call(url, "find", folder) for folder in matches.keys() - names))
    except FileNotFoundError:
        names = set()
    if not names:
        raise GroundsetError(f"No file or folder matches {url}.")
    runs = [name.partition("/decisions/part-")[0] for name in names if "/decisions/part-" in name]
    listed = [name.removesuffix("_stats.json") for name in names if name.endswith("_stats.json")]
    skipped = {*runs, *listed, str(exclude).partition("://")[2]}
    return [
        location(f"{scheme}://{name}")
        for name in sorted(names)
        if not _OTHER_NAME.search(name.rpartition("/")[2])
        and not re.search(r"/(\.|__.*/|$)", name.removeprefix(top.rstrip("/")))
        and skipped.isdisjoint(map(str, PurePosixPath(name).parents))
    ]


def _expand(pattern: str, exclude: Path | None) -> Iterator[Path]:
    matches = sorted(glob.glob(str(Path(pattern).expanduser()), recursive=True))  # noqa: PTH207 (may be absolute)
    if not matches:
        raise GroundsetError(f"No file or folder matches {pattern}.")
    for path in (Path(match).absolute() for match in matches):
        if exclude and path.resolve().is_relative_to(exclude):
            continue
        if not any(map(_is_run, [path, *path.parents[:2]])):
            yield from _walk(path, exclude) if path.is_dir() else [path]


def _walk(top: Path, exclude: Path | None) -> Iterator[Path]:
    seen = {exclude, top.resolve()}
    for parent, folders, names in os.walk(top, onerror=_unreadable, followlinks=True):
        entered = []
        for folder in (Path(parent, name) for name in sorted(folders) if not name.startswith((".", "__"))):
            if folder.resolve() not in seen and not _is_run(folder) and not _is_listed_in_parquet(folder):
                seen.add(folder.resolve())
                entered.append(folder.name)
        folders[:] = entered
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _unreadable(error: OSError) -> None:
    raise GroundsetError(f"{error.filename} cannot be listed: {error.strerror}.")


def _holding_posts(
    pattern: str, files: list[AnyPath], objection: Callable[[AnyPath], str | None]
) -> list[AnyPath]:
    objections = {file: objection(file) for file in dict.fromkeys(files) if not _is_stats(file)}
    kept = [file for file, reason in objections.items() if reason is None]
    passed_over = [file for file, reason in objections.items() if reason and _DATA_NAME.search(file.name)]
    if not kept and not passed_over:
        raise GroundsetError(f"{pattern} has no JSON Lines, JSON, CSV, TSV, Parquet or WebDataset file.")
    if not kept:
        return passed_over  # reading them says what is wrong
    for file in passed_over[:_MOST_WARNINGS]:
        logger.warning("%s is not read as posts: %s", file, objections[file])
    if len(passed_over) > _MOST_WARNINGS:
        logger.warning("Nor are %d more files of %s", len(passed_over) - _MOST_WARNINGS, pattern)
    return kept


def _is_run(folder: Path) -> bool:
    """An earlier run's samples would read as posts."""
    return (folder / "decisions").is_dir() and (folder / "samples").is_dir()


# img2dataset writes 00000.parquet and 00000_stats.json, with the samples again in 00000.tar or 00000/.


def _is_stats(file: AnyPath) -> bool:
    return re.fullmatch(r"\d+_stats\.json", file.name) is not None


def _is_listed_in_parquet(folder: Path) -> bool:
    return Path(f"{folder}.parquet").is_file() and Path(f"{folder}_stats.json").is_file()


def _repeats_a_shard(file: AnyPath, files: dict[AnyPath, AnyPath]) -> bool:
    if _is_stats(file):
        return len(files) > 1
    return file.suffix == ".parquet" and file.stem.isdigit() and file.with_suffix(".tar") in files
