"""The third stage: writes a group of units as one shard of decisions and one of samples."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from groundset.errors import GroundsetError, Rejection
from groundset.files import atomic_path, file_sha256
from groundset.images import read_image_file, storable_image
from groundset.pipeline.job import Job, digest
from groundset.pipeline.rows import Row, Unit, read_rows
from groundset.pipeline.run_folder import SHARD_KINDS, RunFolder
from groundset.pipeline.selection import decide, rules_in_order
from groundset.schemas import DECISIONS, SAMPLES

UNITS_PER_SHARD = 64


@dataclass(frozen=True)
class Shard:
    name: str  # holds a hash of the scores, so a file of this name never needs writing again
    units: tuple[Unit, ...]

    def staged(self, folder: RunFolder, kind: str) -> Path:
        return folder.work / "staged" / kind / self.name

    def published(self, folder: RunFolder, kind: str) -> Path:
        return folder.root / kind / self.name

    def exists(self, folder: RunFolder, kind: str) -> bool:
        return self.staged(folder, kind).exists() or self.published(folder, kind).exists()


def write_shard(number: int, units: Iterable[Unit], job: Job) -> Shard:
    """Stages the shard. `publish` moves it into place together with all the others."""
    ordered = tuple(sorted(set(units), key=lambda unit: unit.index))
    key = digest([(unit.key, file_sha256(unit.scored(job.folder))) for unit in ordered]).hex()[:12]
    shard = Shard(f"part-{number:05d}-{key}.parquet", ordered)
    if all(shard.exists(job.folder, kind) for kind in SHARD_KINDS):
        return shard
    rules = rules_in_order(job.gates)
    decisions = []
    with (
        atomic_path(shard.staged(job.folder, "samples")) as scratch,
        pq.ParquetWriter(scratch, SAMPLES, use_dictionary=False) as samples,
        ThreadPoolExecutor(job.engine.workers or joblib.cpu_count()) as threads,
    ):
        for unit in ordered:
            rows = read_rows(unit.scored(job.folder))
            decided = [decide(row, rules) for row in rows]
            decisions += decided
            kept = [
                threads.submit(_sample, *pair) for pair in zip(rows, decided, strict=True) if pair[1]["kept"]
            ]
            try:
                if kept:
                    samples.write_table(pa.Table.from_pylist([sample.result() for sample in kept], SAMPLES))
            except Rejection as rejection:
                unit.scored(job.folder).unlink()
                raise GroundsetError(
                    f"An image changed after it was scored: {rejection}. Run the same command again."
                ) from None
    with atomic_path(shard.staged(job.folder, "decisions")) as scratch:
        pq.write_table(pa.Table.from_pylist(decisions, DECISIONS), scratch)
    return shard


def _sample(row: Row, decision: dict[str, Any]) -> dict[str, Any]:
    assert row.post and row.image and row.file
    data = read_image_file(Path(row.file))
    if hashlib.sha256(data).hexdigest() != decision["image_sha256"]:
        raise Rejection("changed", f"{row.file} has other content now")
    stored, suffix = storable_image(data)
    return {
        **msgspec.structs.asdict(row.post),
        **decision,
        "queries": msgspec.to_builtins(row.queries),
        "image": {"bytes": stored, "path": decision["sample_id"] + suffix},
        "alt_text": row.image.alt_text,
    }
