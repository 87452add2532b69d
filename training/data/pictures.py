"""A sample's picture, which stays on disk until it is asked for.

A loaded sample has no image bytes. Its `image.path` is a file, or a row of a Parquet file.
"""

import hashlib
import re
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace
from PIL import Image

from groundset.annotated import AnnotatedSample, StoredImage
from groundset.errors import GroundsetError, Rejection
from groundset.images import decode_image, read_image_file

_ROW = re.compile(r"(?P<file>.+)#group=(?P<group>\d+)&row=(?P<row>\d+)", re.DOTALL)


def open_image(sample: AnnotatedSample) -> Image.Image:
    """The picture, upright and in RGB, in whose pixels the sample's boxes are."""
    try:
        return decode_image(image_bytes(sample))
    except Rejection as rejection:
        raise GroundsetError(f"{sample.image.path}, the image of {sample.sample_id}: {rejection}") from None


def image_key(sample: AnnotatedSample) -> str:
    """The same for the same picture in any dataset. Copies of a public one share it whatever their size."""
    return (
        sample.image_id or f"sha256/{sample.image_sha256 or hashlib.sha256(image_bytes(sample)).hexdigest()}"
    )


def image_bytes(sample: AnnotatedSample) -> bytes:
    return sample.image.bytes or _stored(sample).bytes or b""


def with_image_bytes(sample: AnnotatedSample) -> AnnotatedSample:
    """The sample as a shard stores it, with no path of this machine."""
    return sample if sample.image.bytes else replace(sample, image=_stored(sample))


def parquet_row(file: Path, group: int, row: int) -> StoredImage:
    return StoredImage(None, f"{file.absolute()}#group={group}&row={row}")


def is_parquet_row(image: StoredImage) -> bool:
    return _ROW.fullmatch(image.path) is not None


def _stored(sample: AnnotatedSample) -> StoredImage:
    if place := _ROW.fullmatch(sample.image.path):
        changed = Path(place["file"]).stat().st_mtime_ns
        image = _images_of_group(place["file"], int(place["group"]), changed)[int(place["row"])].as_py()
        return StoredImage(image["bytes"], Path(image["path"] or "").name)
    path = Path(sample.image.path)
    try:
        return StoredImage(read_image_file(path), path.name)
    except Rejection as rejection:
        raise GroundsetError(f"The image of {sample.sample_id} cannot be read: {rejection}") from None


@lru_cache(maxsize=4)
def _images_of_group(file: str, group: int, changed: int) -> pa.ChunkedArray:
    """`changed` keeps a rewritten file from being served out of the cache."""
    with pq.ParquetFile(file) as parquet:
        return parquet.read_row_group(group, ["image"])["image"]
