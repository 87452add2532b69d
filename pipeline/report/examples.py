"""Picks the rows that the report shows, and makes their thumbnails."""

import io
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec

from groundset.errors import Rejection
from groundset.files import write_atomically
from groundset.filters.gate import Rule
from groundset.images import decode_image, read_image_file
from groundset.pipeline.rows import Row
from groundset.pipeline.run_folder import RunFolder
from groundset.pipeline.selection import decide
from groundset.pipeline.summary import Counts

EXAMPLES_PER_OUTCOME = 12
THUMBNAIL_SIDE = 260
TEXT_LENGTH = 280


class Example(msgspec.Struct):
    outcome: str  # "kept", or the reason
    post_id: str | None
    origin: str
    detail: str | None
    text: str | None
    queries: list[str]
    thumbnail: bytes | None


def choose_examples(rows: Iterable[Row], rules: list[Rule], counts: Counts) -> list[Example]:
    """For each outcome, rows at even steps through the run: a crawl's first rows share one keyword."""
    totals = {"kept": counts.kept, **counts.rejected}
    seen: Counter[str] = Counter()
    chosen = []
    for row in rows:
        decision = decide(row, rules)
        outcome = decision["reason"] or "kept"
        if seen[outcome] * EXAMPLES_PER_OUTCOME % totals[outcome] < EXAMPLES_PER_OUTCOME:
            chosen.append((row, decision))
        seen[outcome] += 1
    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(lambda pair: _example(*pair), chosen))


def _example(row: Row, decision: dict[str, Any]) -> Example:
    return Example(
        outcome=decision["reason"] or "kept",
        post_id=row.post_id,
        origin=row.origin,
        detail=decision.get("detail"),
        text=row.post.text[:TEXT_LENGTH] if row.post else None,
        queries=[query.text for query in row.queries or ()],
        thumbnail=_thumbnail(Path(row.file)) if row.file and not row.failure else None,
    )


def _thumbnail(file: Path) -> bytes | None:
    try:
        image = decode_image(read_image_file(file), enough=THUMBNAIL_SIDE)
    except Rejection:  # a post without a query was never opened, and its image may be broken
        return None
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    image.info.clear()
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=70)
    return encoded.getvalue()


def write_examples(folder: RunFolder, examples: list[Example]) -> None:
    """Keeps them so that the report can be made again, after a removal, without the input."""
    write_atomically(folder.work / "examples", msgspec.msgpack.encode(examples))


def read_examples(folder: RunFolder) -> list[Example]:
    path = folder.work / "examples"
    return msgspec.msgpack.decode(path.read_bytes(), type=list[Example]) if path.exists() else []
