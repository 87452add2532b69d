"""Where a run keeps what."""

from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from groundset.errors import GroundsetError

SHARD_KINDS = ("decisions", "samples")


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def summary(self) -> Path:
        """Written last: a run without one is unfinished."""
        return self.root / "summary.json"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def work(self) -> Path:
        return self.root / "work"

    def shards(self, kind: str) -> list[Path]:
        return sorted((self.root / kind).glob("part-*.parquet"))

    def check_usable(self) -> None:
        """A run replaces its own files, so it must not take someone else's for them."""
        if self._marker.is_file():
            return
        for name in (*SHARD_KINDS, self.summary.name, self.report.name, self.work.name):
            if (self.root / name).exists():
                raise GroundsetError(f"{self.root} is not a run's folder, and has a {name}. Choose another.")

    def lock(self) -> BaseFileLock:
        """Takes the folder for this process, until the lock is released or the process ends."""
        self.root.mkdir(parents=True, exist_ok=True)
        self._marker.touch()
        lock = FileLock(self.work / "lock", blocking=False, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise GroundsetError(f"Another command is writing to {self.root}.") from None
        return lock

    @property
    def _marker(self) -> Path:
        return self.root / ".groundset-run"
