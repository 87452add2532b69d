"""Removes posts from a finished run, for good."""

import uuid
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from groundset.feature_files import forget_features
from groundset.pipeline.report.examples import read_examples, write_examples
from groundset.pipeline.report.page import write_report
from groundset.pipeline.rows import read_rows
from groundset.pipeline.run_folder import RunFolder
from groundset.pipeline.storage import files
from groundset.pipeline.storage.files import AnyPath
from groundset.pipeline.summary import count_decisions, read_summary, write_summary
from groundset.schemas import DECISIONS, FORMAT_VERSION, SAMPLES, open_shard


class _RemovedPosts(msgspec.Struct):
    format_version: int
    post_ids: set[str]


def removed_posts(folder: RunFolder) -> set[str]:
    """The posts that a rerun must not bring back."""
    listed = files.read_if_there(_list_path(folder))
    return set() if listed is None else msgspec.json.decode(listed, type=_RemovedPosts).post_ids


def remove_posts(run: str | Path, post_ids: set[str]) -> int:
    """Returns how many samples went. Each decision stays, with only its id and the reason `removed`."""
    folder = RunFolder.at(run)
    summary = read_summary(folder)
    with folder.claimed(uuid.uuid4().hex):
        listed = _RemovedPosts(FORMAT_VERSION, removed_posts(folder) | post_ids)
        files.write(_list_path(folder), msgspec.json.encode(listed, order="sorted"))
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


def _list_path(folder: RunFolder) -> AnyPath:
    return folder.root / "removed.json"


def _remove_samples(path: AnyPath, ids: pa.Array) -> int:
    with open_shard(files.source(path), SAMPLES) as shard:
        count = pc.sum(pc.is_in(shard.read(["post_id"])["post_id"], ids), min_count=0).as_py()
        if count:
            with files.writing(path) as scratch, pq.ParquetWriter(scratch, SAMPLES) as writer:
                for group in range(shard.num_row_groups):
                    rows, is_removed = shard.read_row_group(group), pc.field("post_id").isin(ids)
                    for image in rows.filter(is_removed)["image"].to_pylist():
                        forget_features(image["bytes"])
                    if len(rest := rows.filter(~is_removed)):
                        writer.write_table(rest)
    return count


def _blank_decisions(path: AnyPath, post_ids: set[str]) -> None:
    with open_shard(files.source(path), DECISIONS) as shard:
        if post_ids.isdisjoint(shard.read(["post_id"])["post_id"].to_pylist()):
            return
        rows = shard.read().to_pylist()
    for index, row in enumerate(rows):
        if row["post_id"] in post_ids:
            place = {name: row[name] for name in ("post_id", "image_index", "origin")}
            rows[index] = place | {"kept": False, "reason": "removed"}
    with files.writing(path) as scratch:
        pq.write_table(pa.Table.from_pylist(rows, DECISIONS), scratch)


def _purge_work(folder: RunFolder, post_ids: set[str]) -> None:
    """Deletes the posts' downloads and readings, and every unit that holds their text."""
    for remade in ("staged", "keys"):
        files.remove_folder(folder.work / remade)

    def purge(unit: AnyPath) -> None:
        rows = [row for row in read_rows(unit) or () if row.post_id in post_ids and row.image]
        for row in rows:
            assert row.image
            for name in filter(None, (row.file, row.image.path)):
                if folder.work in (file := folder.file(name)).parents:
                    files.remove(file)
            if row.sha256:
                files.remove(folder.readings(row.sha256))
        if rows:
            files.remove(unit)

    for kind in ("planned", "scored"):
        files.in_parallel(purge, files.files_under(folder.work / kind))
