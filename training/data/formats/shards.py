"""Our own annotated shards, read without keeping their images."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from groundset.annotated import ANNOTATED, AnnotatedSample
from groundset.schemas import open_shard
from groundset.training.data.formats.parsing import typed
from groundset.training.data.pictures import parquet_row


def read_shard(path: Path) -> Iterator[AnnotatedSample]:
    number = 0
    with open_shard(path, ANNOTATED) as shard:
        for group in range(shard.num_row_groups):
            for index, row in enumerate(shard.read_row_group(group).to_pylist()):
                number += 1
                sample = typed(row, AnnotatedSample, f"{path}, row {number}")
                if data := sample.image.bytes:
                    digest = sample.image_sha256 or hashlib.sha256(data).hexdigest()
                    sample = replace(sample, image=parquet_row(path, group, index), image_sha256=digest)
                yield sample
