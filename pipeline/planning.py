"""Reads the whole input into units before any model runs, so that a bad file stops the job at once."""

import hashlib
import itertools
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from groundset.files import write_atomically
from groundset.filters.queries.extractor import MAX_TEXT_LENGTH
from groundset.pipeline.job import Job, digest
from groundset.pipeline.removal import removed_posts
from groundset.pipeline.rows import Failure, Row, Unit, write_rows
from groundset.pipeline.sources.reading import read_records
from groundset.records import BadRecord, Post, PostImage

UNIT_ROWS = 64


def plan_units(job: Job) -> list[Unit]:
    rows = _rows(job)
    keys: list[str] = []
    total = 0
    while batch := list(itertools.islice(rows, UNIT_ROWS)):
        key = digest(job.fingerprint, batch, [_file_state(row.file) for row in batch]).hex()[:32]
        unit = Unit(len(keys), key, run_rows=0)
        if not unit.scored(job.folder).exists():
            write_rows(unit.planned(job.folder), batch)
        keys.append(key)
        total += len(batch)
    return [Unit(index, key, total) for index, key in enumerate(keys)]


def _rows(job: Job) -> Iterator[Row]:
    removed = removed_posts(job.folder)
    with closing(_FirstSightings()) as sightings:
        for record in read_records(job.inputs, job.reading):
            if isinstance(record, BadRecord):
                yield Row(
                    origin=record.origin, post_id=record.id, failure=Failure(record.reason, record.detail)
                )
            elif record.id in removed:
                for index in range(len(record.images)) or [None]:
                    yield Row(
                        origin=record.origin, post_id=record.id, image_index=index, failure=Failure("removed")
                    )
            else:
                images = tuple(_with_file(image, job) for image in record.images)
                yield from _post_rows(replace(record, images=images), sightings)


def _post_rows(post: Post, sightings: "_FirstSightings") -> Iterator[Row]:
    if not post.images:
        yield Row(origin=post.origin, post_id=post.id, failure=Failure("no_image", "the post has no image"))
    for index, image in enumerate(post.images):
        row = Row(origin=post.origin, post_id=post.id, image=image, image_index=index)
        if image.refusal:
            row.failure = Failure(*image.refusal)
        elif len(post.text) > MAX_TEXT_LENGTH:
            row.failure = Failure("text_too_long", f"the text has more than {MAX_TEXT_LENGTH:,} characters")
        elif first := sightings.earlier(
            digest(post.id, post.text, index, image.path or image.url), post.origin
        ):
            row.failure = Failure("repeated_post", f"first seen at {first}")
        else:
            row.post, row.file = replace(post, images=()), image.path
        yield row


def _with_file(image: PostImage, job: Job) -> PostImage:
    """Moves an embedded image into a file, so that no bytes travel with the rows."""
    if image.data is None:
        return image
    name = hashlib.sha256(image.data).hexdigest()
    path = job.folder.work / "embedded" / name[:2] / name
    if not path.exists():
        write_atomically(path, image.data)
    return replace(image, data=None, path=str(path))


def _file_state(file: str | None) -> tuple[int, int, int] | None:
    """Changes when the file does. The change time catches edits that restore the modification time."""
    try:
        status = Path(file).stat() if file else None
    except OSError:
        return None
    return status and (status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class _FirstSightings:
    """Where each post was first seen, in a temporary database that spills to disk."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE seen (key BLOB PRIMARY KEY, origin TEXT) WITHOUT ROWID")

    def earlier(self, key: bytes, origin: str) -> str | None:
        if self._database.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (key, origin)).rowcount:
            return None
        return self._database.execute("SELECT origin FROM seen WHERE key = ?", (key,)).fetchone()[0]

    def close(self) -> None:
        self._database.close()
