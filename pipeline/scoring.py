"""The first stage: feeds units' rows to the workers, and commits each unit when its last row is scored."""

import queue
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from groundset.pipeline.job import Job
from groundset.pipeline.rows import Row, Unit, read_rows, write_rows
from groundset.pipeline.workers import Workers

DOWNLOADS_AHEAD = 512
ROWS_PER_WORKER = 16  # enough that no core idles behind one slow image, few enough that Ctrl-C is prompt


@dataclass
class _OpenUnit:
    unit: Unit
    rows: list[Row]
    unfinished: int


class Scorer:
    """Works on several units at once, so that cores and connections stay busy from one to the next."""

    def __init__(self, job: Job, workers: Callable[[], Workers], advance: Callable[[int], object]) -> None:
        """`workers` is called only when there is something to score, so a finished run loads no model."""
        self._job = job
        self._workers = workers
        self._advance = advance
        self._ready: queue.SimpleQueue[tuple[_OpenUnit, Row, Future[Path] | None]] = queue.SimpleQueue()
        self._not_started = 0
        self._started: deque[tuple[_OpenUnit, Future[None]]] = deque()

    def add(self, unit: Unit) -> Iterator[Unit]:
        """Takes on a unit, and yields whichever units are committed meanwhile."""
        scored = unit.scored(self._job.folder)
        resumed = scored.exists()
        rows = read_rows(scored if resumed else unit.planned(self._job.folder))
        pending = _failures_to_retry(rows) if resumed else self._past_text_checks(rows)
        self._advance(len(rows) - len(pending))
        opened = _OpenUnit(unit, rows, len(pending))
        if not pending:
            yield unit if resumed else self._commit(opened)
        for row in pending:
            self._not_started += 1
            if row.image and row.image.url:
                self._download(opened, row, row.image.url)
            else:
                self._ready.put((opened, row, None))
        yield from self._start_rows(leave=DOWNLOADS_AHEAD)

    def finish(self) -> Iterator[Unit]:
        yield from self._start_rows(leave=0)
        while self._started:
            yield from self._finish_oldest()

    def _past_text_checks(self, rows: list[Row]) -> list[Row]:
        if any(row.post for row in rows):
            self._workers().find_queries(rows)
        return [
            row for row in rows if row.queries is not None and len(row.queries) >= self._job.gates.min_queries
        ]

    def _download(self, opened: _OpenUnit, row: Row, url: str) -> None:
        self._workers().download(url).add_done_callback(lambda done: self._ready.put((opened, row, done)))

    def _start_rows(self, leave: int) -> Iterator[Unit]:
        while self._not_started > leave or not self._ready.empty():
            if self._started and (
                self._ready.empty() or len(self._started) >= self._workers().count * ROWS_PER_WORKER
            ):
                yield from self._finish_oldest()
                continue
            opened, row, download = self._ready.get()
            self._not_started -= 1
            self._started.append((opened, self._workers().score(row, download)))

    def _finish_oldest(self) -> Iterator[Unit]:
        opened, scoring = self._started.popleft()
        scoring.result()
        self._advance(1)
        opened.unfinished -= 1
        if not opened.unfinished:
            yield self._commit(opened)

    def _commit(self, opened: _OpenUnit) -> Unit:
        write_rows(opened.unit.scored(self._job.folder), opened.rows)
        return opened.unit


def _failures_to_retry(rows: list[Row]) -> list[Row]:
    retried = [row for row in rows if row.failure and row.failure.may_pass]
    for row in retried:
        row.failure, row.scores = None, {}
    return retried
