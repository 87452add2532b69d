"""The posts that were removed on request, remembered by hash so that nothing brings them back."""

import hashlib
import re
from pathlib import Path

from groundset.errors import GroundsetError
from groundset.files import write_atomically
from groundset.text_files import read_text

_HEADER = "groundset-removed-posts-1"
_ROUNDED_ID = re.compile(r"\d+([.,]\d+)?e\+\d+|\d+\.0", re.IGNORECASE)


def post_key(post_id: str) -> str:
    """Stands for a post where its id should not, or could not, be written, as in a file name."""
    return hashlib.sha256(post_id.encode()).hexdigest()[:24]


def is_among(post_id: str | None, keys: set[str]) -> bool:
    return post_id is not None and post_key(post_id) in keys


def removed_keys(folder: Path) -> set[str]:
    path = folder / "removed.txt"
    if not path.exists():
        return set()
    header, _, keys = path.read_text("utf-8").partition("\n")
    if header != _HEADER:
        raise GroundsetError(f"{path} is damaged or from a later release.")
    return set(keys.split())


def record_removed(folder: Path, keys: set[str]) -> None:
    lines = [_HEADER, *sorted(removed_keys(folder) | keys), ""]
    write_atomically(folder / "removed.txt", "\n".join(lines).encode())


def read_post_ids(path: Path) -> set[str]:
    """Reads a list with one id on each line. A misread id would leave its post in place, so tables fail."""
    lines = [line.strip() for line in read_text(path).split("\n")]
    for number, line in enumerate(lines, 1):
        if _ROUNDED_ID.fullmatch(line):
            raise GroundsetError(
                f"{path}:{number}: {line} is an id that was saved as a number. Save ids as text."
            )
        if re.search(r'[,;"\t\0]', line):
            raise GroundsetError(
                f"{path}:{number}: {line!r} is not a bare id. List one id on each line, with no quotes or "
                "other columns, or give this id with --post."
            )
    return set(lines) - {""}
