"""summary.json: what a run was given, and what came of it."""

import datetime
import importlib.metadata
import time
from collections import Counter
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from groundset.errors import GroundsetError
from groundset.files import write_atomically
from groundset.pipeline.job import Job
from groundset.pipeline.run_folder import RunFolder
from groundset.schemas import DECISIONS, FORMAT_VERSION, open_shard

REPEATS_WORTH_NOTING = 3
_LIBRARIES = (
    "groundset",
    "apache-beam",
    "torch",
    "openvino",
    "timm",
    "ultralytics-opencv-headless",
    "spacy",
    "pillow",
)


class Counts(msgspec.Struct):
    rows: int
    kept: int
    rejected: dict[str, int]
    images_read: int
    repeated_images: dict[str, int]  # a host's "image removed" notice shows up here


class Summary(msgspec.Struct):
    format_version: int
    counts: Counts
    inputs: list[str]
    settings: dict[str, Any]
    engine: str
    weights: dict[str, dict[str, str]]
    versions: dict[str, str]
    timings: dict[str, Any]


def summarise(job: Job) -> Summary:
    groups = (job.gates, job.engine, job.reading, job.downloading)
    return Summary(
        format_version=FORMAT_VERSION,
        counts=count_decisions(job.folder),
        inputs=[str(file) for file in job.inputs],
        settings={name: value for group in groups for name, value in msgspec.structs.asdict(group).items()},
        engine=job.engine_name,
        weights={
            role: {"name": model.name, "sha256": model.sha256} for role, model in vars(job.models).items()
        },
        versions={
            name: found.version
            for name in _LIBRARIES
            for found in importlib.metadata.distributions(name=name)
        },
        timings={
            "started": datetime.datetime.fromtimestamp(job.started, datetime.UTC).isoformat(
                timespec="seconds"
            ),
            "seconds": round(time.time() - job.started, 1),
        },
    )


def read_decisions(folder: RunFolder, columns: list[str]) -> pa.Table:
    return pa.concat_tables(open_shard(path, DECISIONS).read(columns) for path in folder.shards("decisions"))


def count_decisions(folder: RunFolder) -> Counts:
    decisions = read_decisions(folder, ["reason", "width", "image_sha256"])
    reasons = Counter(
        {found["values"]: found["counts"] for found in decisions["reason"].value_counts().to_pylist()}
    )
    hashes = decisions["image_sha256"].drop_null().value_counts()
    repeated = hashes.filter(pc.greater_equal(hashes.field("counts"), REPEATS_WORTH_NOTING))
    most_repeated = repeated.sort("descending", by="counts")[:20].to_pylist()
    return Counts(
        rows=len(decisions),
        kept=reasons.pop(None, 0),
        rejected=dict(reasons.most_common()),
        images_read=len(decisions) - decisions["width"].null_count,
        repeated_images={found["values"]: found["counts"] for found in most_repeated},
    )


def write_summary(folder: RunFolder, summary: Summary) -> None:
    write_atomically(folder.summary, msgspec.json.format(msgspec.json.encode(summary)) + b"\n")


def read_summary(folder: RunFolder) -> Summary:
    try:
        summary = msgspec.json.decode(folder.summary.read_bytes(), type=Summary)
    except (OSError, msgspec.DecodeError) as error:
        raise GroundsetError(f"{folder.root} is not a finished run: {folder.summary.name}: {error}") from None
    if summary.format_version > FORMAT_VERSION:
        raise GroundsetError(
            f"{folder.summary} has format version {summary.format_version}. Upgrade groundset."
        )
    return summary
