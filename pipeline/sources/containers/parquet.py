"""Parquet."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from groundset.errors import Rejection
from groundset.pipeline.sources.containers.streams import Entry, Row

_BATCH_BYTES = 8 * 2**20
_MOST_ROWS = 256


def open_parquet(stream: IO[bytes]) -> pq.ParquetFile:
    try:
        # With these settings a row group is read page by page rather than whole.
        return pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
    except pa.ArrowException as error:
        raise OSError(error) from None


def read_parquet(file: pq.ParquetFile) -> Iterator[Entry]:
    number = 0
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        last = number + group.num_rows
        rows_that_fit = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
        try:
            for batch in file.iter_batches(min(rows_that_fit + 1, _MOST_ROWS), [index], use_threads=False):
                yield from enumerate(_rows(batch), number + 1)
                number += batch.num_rows
        except (OSError, pa.ArrowException) as error:
            damage = Rejection("damaged_file", f"row group {index} cannot be read: {error}")
            yield from ((lost, damage) for lost in range(number + 1, last + 1))
        number = last


def _rows(batch: pa.RecordBatch) -> list[Any]:
    try:
        return [Row(row) for row in batch.to_pylist()]
    except (ValueError, OverflowError) as error:  # invalid UTF-8, or a date that Python cannot hold
        if batch.num_rows == 1:
            return [Rejection("bad_record", f"a value cannot be read: {error}")]
        return [row for index in range(batch.num_rows) for row in _rows(batch.slice(index, 1))]
