"""Holds a pull's tasks on disk, grouped by sample, so that a large project need not fit in memory."""

import sqlite3
from collections.abc import Iterator

import msgspec

from groundset.annotation.pulling.tasks import Task


class TaskSpool:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary file that vanishes with the connection
        self._database.executescript(
            "CREATE TABLE tasks (sample_id TEXT, task BLOB, taken DEFAULT 0);"
            "CREATE INDEX by_sample ON tasks (sample_id);"
        )

    def add(self, sample_id: str, task: Task) -> None:
        self._database.execute("INSERT INTO tasks VALUES (?, ?, 0)", (sample_id, msgspec.json.encode(task)))

    def tasks(self, sample_id: str) -> list[Task]:
        rows = self._database.execute("SELECT task FROM tasks WHERE sample_id = ?", (sample_id,))
        return [msgspec.json.decode(task, type=Task) for (task,) in rows]

    def take(self, sample_id: str) -> list[Task]:
        """The sample's tasks the first time, and none after that."""
        marked = self._database.execute(
            "UPDATE tasks SET taken = 1 WHERE sample_id = ? AND NOT taken", (sample_id,)
        )
        return self.tasks(sample_id) if marked.rowcount else []

    def take_rest(self) -> Iterator[list[Task]]:
        for (sample_id,) in self._database.execute("SELECT DISTINCT sample_id FROM tasks WHERE NOT taken"):
            yield self.tasks(sample_id)

    def close(self) -> None:
        self._database.close()
