"""Our own annotated shards, read without keeping their images."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from groundset.annotated import ANNOTATED, AnnotatedSample
from groundset.schemas import open_shard
from groundset.training.data.formats.parsing import parquet_rows, typed


def read_shard(path: Path) -> Iterator[AnnotatedSample]:
    with open_shard(path, ANNOTATED) as shard:
        for where, row, place in parquet_rows(path, shard):
            sample = typed(row, AnnotatedSample, where)
            if data := sample.image.bytes:
                # The stored hash is of the original file. An export keeps only these bytes.
                sample = replace(sample, image=place, image_sha256=hashlib.sha256(data).hexdigest())
            yield sample
