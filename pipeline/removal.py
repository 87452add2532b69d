"""Removes posts from a finished run, for good."""

from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from groundset.files import atomic_path, write_atomically
from groundset.pipeline.report.examples import read_examples, write_examples
from groundset.pipeline.report.page import write_report
from groundset.pipeline.rows import read_rows
from groundset.pipeline.run_folder import RunFolder
from groundset.pipeline.summary import count_decisions, read_summary, write_summary
from groundset.schemas import DECISIONS, FORMAT_VERSION, SAMPLES, open_shard


class _RemovedPosts(msgspec.Struct):
    format_version: int
    post_ids: set[str]


def removed_posts(folder: RunFolder) -> set[str]:
    """The posts that a rerun must not bring back."""
    path = _list_path(folder)
    return msgspec.json.decode(path.read_bytes(), type=_RemovedPosts).post_ids if path.exists() else set()


def remove_posts(run: Path, post_ids: set[str]) -> int:
    """Returns how many samples went. Each decision stays, with only its id and the reason `removed`."""
    folder = RunFolder(run.resolve())
    summary = read_summary(folder)
    with folder.lock():
        listed = _RemovedPosts(FORMAT_VERSION, removed_posts(folder) | post_ids)
        write_atomically(_list_path(folder), msgspec.json.encode(listed, order="sorted"))
        ids = pa.array(post_ids, pa.string())
        removed = sum(_remove_samples(path, ids) for path in folder.shards("samples"))
        for path in folder.shards("decisions"):
            _blank_decisions(path, post_ids)
        _purge_work(folder, post_ids)
        examples = [example for example in read_examples(folder) if example.post_id not in post_ids]
        write_examples(folder, examples)
        summary.counts = count_decisions(folder)
        write_report(folder, summary, examples)
        write_summary(folder, summary)
    return removed


def _list_path(folder: RunFolder) -> Path:
    return folder.root / "removed.json"


def _remove_samples(path: Path, ids: pa.Array) -> int:
    with open_shard(path, SAMPLES) as shard:
        count = pc.sum(pc.is_in(shard.read(["post_id"])["post_id"], ids), min_count=0).as_py()
        if count:
            with atomic_path(path) as scratch, pq.ParquetWriter(scratch, SAMPLES) as writer:
                for group in range(shard.num_row_groups):
                    if len(rest := shard.read_row_group(group).filter(~pc.field("post_id").isin(ids))):
                        writer.write_table(rest)
    return count


def _blank_decisions(path: Path, post_ids: set[str]) -> None:
    with open_shard(path, DECISIONS) as shard:
        if post_ids.isdisjoint(shard.read(["post_id"])["post_id"].to_pylist()):
            return
        rows = shard.read().to_pylist()
    for index, row in enumerate(rows):
        if row["post_id"] in post_ids:
            place = {name: row[name] for name in ("post_id", "image_index", "origin")}
            rows[index] = place | {"kept": False, "reason": "removed"}
    with atomic_path(path) as scratch:
        pq.write_table(pa.Table.from_pylist(rows, DECISIONS), scratch)


def _purge_work(folder: RunFolder, post_ids: set[str]) -> None:
    """Deletes the posts' downloads, and every unit that holds their text. A rerun scores those again."""
    for staged in folder.work.glob("staged/*/*"):
        staged.unlink()
    for path in [*folder.work.glob("planned/[!.]*"), *folder.work.glob("scored/[!.]*")]:
        rows = [row for row in read_rows(path) if row.post_id in post_ids and row.image]
        for row in rows:
            if row.file and Path(row.file).is_relative_to(folder.work):
                Path(row.file).unlink(missing_ok=True)
        if rows:
            path.unlink()
