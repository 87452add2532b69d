"""A progress bar for work that happens in other processes: they leave their counts in the run's folder."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tqdm import tqdm

from groundset.errors import GroundsetError
from groundset.pipeline.job import Job
from groundset.pipeline.storage import files
from groundset.pipeline.storage.files import AnyPath

_TOTAL = "total"


def _folder(job: Job) -> AnyPath:
    return job.folder.work / "progress" / job.id


def _interval(job: Job) -> float:
    return 0.5 if job.folder.is_local else 5.0


def announce_total(job: Job, rows: int) -> None:
    files.jot(_folder(job) / _TOTAL, b"%d" % rows)


class Tally:
    """One bundle's count of rows. It is named after the bundle, so a retry replaces it."""

    def __init__(self, job: Job, name: str) -> None:
        self._path, self._interval = _folder(job) / name, _interval(job)
        self._count, self._due = 0, 0.0

    def add(self) -> None:
        self._count += 1
        if time.monotonic() > self._due:
            self.write()

    def write(self) -> None:
        files.jot(self._path, b"%d" % self._count)
        self._due = time.monotonic() + self._interval


@contextmanager
def showing_progress(job: Job) -> Iterator[None]:
    files.remove_folder(_folder(job).parent)
    stop = threading.Event()
    watcher = threading.Thread(target=_watch, args=(job, stop), name="progress", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join(timeout=5)  # it may be waiting for a store that is away
    files.remove_folder(_folder(job))


def _watch(job: Job, stop: threading.Event) -> None:
    bar, stopping = None, False
    while not stopping and not (bar is not None and bar.n == bar.total):
        stopping = stop.wait(_interval(job))
        with suppress(OSError, ValueError, KeyError, GroundsetError):  # a count may be half written
            counts = {path.name: int(files.read(path)) for path in files.files_under(_folder(job))}
            total = counts.pop(_TOTAL)
            if bar is None and counts:  # only now, below any messages about loading the models
                interval = 0.2 if sys.stderr.isatty() else 10
                bar = tqdm(desc="Curating", total=total, unit=" images", mininterval=interval, smoothing=0.05)
            if bar is not None:
                bar.update(max(min(sum(counts.values()), total) - bar.n, 0))
    if bar is not None:
        bar.close()
