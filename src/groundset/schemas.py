"""The columns of a run's Parquet files. docs/formats.md describes them."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from groundset.errors import GroundsetError

FORMAT_VERSION = 1
_FORMAT_KEY = b"groundset"

QUERY = pa.struct([("text", pa.string()), ("start", pa.int32()), ("end", pa.int32())])
BOX = pa.list_(pa.float32())
DETECTION = pa.struct([("label", pa.string()), ("confidence", pa.float32()), ("box", BOX)])
IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])

_MEASUREMENTS = [
    ("width", pa.int32()),
    ("height", pa.int32()),
    ("image_sha256", pa.string()),
    ("topic_score", pa.float64()),
    ("top_classes", pa.list_(pa.int16())),
    ("object_count", pa.int32()),
    ("detections", pa.list_(DETECTION)),
    ("text_area", pa.float64()),
]


def versioned(kind: str, fields: list[tuple[str, pa.DataType]]) -> pa.Schema:
    """A schema that names its kind and version, and whose images Hugging Face `datasets` decodes."""
    features = {name: {"_type": "Image"} for name, column in fields if column == IMAGE}
    return pa.schema(
        fields,
        metadata={
            _FORMAT_KEY: json.dumps({"kind": kind, "version": FORMAT_VERSION}),
            b"huggingface": json.dumps({"info": {"features": features}}),
        },
    )


DECISIONS = versioned(
    "decisions",
    [
        ("post_id", pa.string()),
        ("image_index", pa.int32()),
        ("sample_id", pa.string()),
        ("kept", pa.bool_()),
        ("reason", pa.string()),
        ("detail", pa.string()),
        ("origin", pa.string()),
        ("image_name", pa.string()),
        ("query_count", pa.int32()),
        *_MEASUREMENTS,
    ],
)

SAMPLES = versioned(
    "samples",
    [
        ("sample_id", pa.string()),
        ("post_id", pa.string()),
        ("image_index", pa.int32()),
        ("text", pa.string()),
        ("queries", pa.list_(QUERY)),
        ("image", IMAGE),
        *_MEASUREMENTS,
        ("alt_text", pa.string()),
        ("language", pa.string()),
        ("created_at", pa.string()),
        ("source_url", pa.string()),
        ("sensitive", pa.bool_()),
    ],
)


def open_shard(path: Path, schema: pa.Schema) -> pq.ParquetFile:
    """Opens a shard, refusing one of another kind than `schema` or from a later release."""
    kind = json.loads(schema.metadata[_FORMAT_KEY])["kind"]
    try:
        shard = pq.ParquetFile(path)
    except (OSError, pa.ArrowInvalid) as error:
        raise GroundsetError(f"{path} cannot be read as Parquet: {error}") from None
    found = json.loads((shard.schema_arrow.metadata or {}).get(_FORMAT_KEY, "{}"))
    if found.get("kind") != kind:
        raise GroundsetError(f"{path} is not a shard of groundset {kind}.")
    if found["version"] > FORMAT_VERSION:
        raise GroundsetError(f"{path} has format version {found['version']}. Upgrade groundset to read it.")
    return shard
