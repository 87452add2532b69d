"""Expands the files, folders and globs that the user names."""

import glob
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from groundset.errors import GroundsetError

logger = logging.getLogger(__name__)

_MOST_WARNINGS = 20
_DATA_NAME = re.compile(r"\.(jsonl?|ndjson|csv|tsv|parquet|tar|tgz|gz|zst|bz2|xz)$", re.IGNORECASE)
# Documents and code may quote a record, and unfinished downloads repeat some.
_OTHER_NAME = re.compile(
    r"\.(jpe?g|png|gif|webp|avif|hei[cf]|bmp|tiff?|mp4|md|rst|html?|py|ipynb|log|bak|part|tmp)$|~$|^readme",
    re.IGNORECASE,
)


def list_files(
    patterns: Sequence[str], exclude: Path | None, objection: Callable[[Path], str | None]
) -> list[Path]:
    """`objection` says why a file that was found, not named, is no input. Links are left unresolved."""
    if not patterns:
        raise GroundsetError("No input was given.")
    exclude = exclude and exclude.resolve()
    files: dict[Path, Path] = {}
    for pattern in patterns:
        path = Path(pattern).expanduser().absolute()
        if path.is_file():
            found = [path]
        elif path.is_dir():
            if path.resolve() == exclude:
                raise GroundsetError(f"{pattern} is both input and output. Give the output its own folder.")
            found = _holding_posts(pattern, list(_walk(path, exclude)), objection)
        elif path.exists():
            raise GroundsetError(f"{pattern} is a pipe or a device. Save the posts to a file first.")
        else:
            found = _holding_posts(pattern, list(_expand(pattern, exclude)), objection)
        for file in found:
            files.setdefault(file.parent.resolve() / file.name, file)
    return [file for file in files if not _repeats_a_shard(file, files)]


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


def _holding_posts(pattern: str, files: list[Path], objection: Callable[[Path], str | None]) -> list[Path]:
    candidates = [file for file in dict.fromkeys(files) if not _OTHER_NAME.search(file.name)]
    objections = {file: objection(file) for file in candidates if file.is_file() and not _is_stats(file)}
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


def _is_stats(file: Path) -> bool:
    return re.fullmatch(r"\d+_stats\.json", file.name) is not None


def _is_listed_in_parquet(folder: Path) -> bool:
    return Path(f"{folder}.parquet").is_file() and Path(f"{folder}_stats.json").is_file()


def _repeats_a_shard(file: Path, files: dict[Path, Path]) -> bool:
    if _is_stats(file):
        return len(files) > 1
    return file.suffix == ".parquet" and file.stem.isdigit() and file.with_suffix(".tar") in files
