"""Sorts tasks on disk, so that a large run need not fit in memory."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

TaskAndImage = tuple[dict[str, Any], Path]


def by_certainty(tasks: Iterable[TaskAndImage]) -> Iterator[TaskAndImage]:
    """The lowest prediction score first, after the tasks that have no prediction."""
    rows = (
        (
            min((made["score"] for made in task["predictions"]), default=None),
            msgspec.json.encode(task),
            str(image),
        )
        for task, image in tasks
    )
    with closing(sqlite3.connect("")) as database:  # a temporary file that vanishes with the connection
        database.execute("CREATE TABLE tasks (score REAL, task BLOB, image TEXT)")
        database.executemany("INSERT INTO tasks VALUES (?, ?, ?)", rows)
        for task, image in database.execute("SELECT task, image FROM tasks ORDER BY score, rowid"):
            yield msgspec.json.decode(task), Path(image)
