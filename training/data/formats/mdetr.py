"""MDETR's form of RefCOCO and gRefCOCO, and our COCO export: an entry in `images` for each expression."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from groundset.annotated import AnnotatedSample
from groundset.errors import GroundsetError
from groundset.text_files import read_json
from groundset.training.data.formats.building import Xywh, from_xywh, imported_query, imported_sample
from groundset.training.data.formats.instances import NO_TARGET, CocoCategory, CocoImage, shared_category
from groundset.training.data.naming import named_source, named_split


class _Expression(CocoImage):
    caption: str | None = None
    dataset_name: str | None = None
    absent: bool = False
    span: tuple[int | None, int | None] = (None, None)


class _Target(Struct):
    image_id: int
    category_id: int
    bbox: Xywh
    tokens_positive: tuple[tuple[int, int], ...] = ()


class _File(Struct):
    images: list[_Expression]
    annotations: list[_Target]
    categories: tuple[CocoCategory, ...] = ()


def read_mdetr(path: Path) -> Iterator[AnnotatedSample]:
    file = read_json(path, _File)
    names = {category.id: category.name for category in file.categories}
    targets = defaultdict(list)
    for target in file.annotations:
        targets[target.image_id].append(target)
    if strays := targets.keys() - {entry.id for entry in file.images}:
        raise GroundsetError(
            f"{path}: an annotation is of image {min(strays)}, which the file does not list."
        )
    if file.images and all(entry.caption is None for entry in file.images):
        raise GroundsetError(f"{path} has boxes but no expressions. Name the file or folder that has those.")
    source, split = named_source(path), named_split(path)
    for entry in file.images:
        where, own = f"{path}, image {entry.id}", targets[entry.id]
        if not own and not entry.absent:
            raise GroundsetError(f"{where}: {entry.caption!r} has no annotation, and is not marked absent.")
        if len({target.tokens_positive for target in own}) > 1:
            raise GroundsetError(f"{where}: its boxes are of different phrases, so it is not one expression.")
        query = imported_query(
            entry.caption or "",
            (from_xywh(target.bbox) for target in own if target.category_id != NO_TARGET),
            category=shared_category(names.get(target.category_id) for target in own),
            start=entry.span[0],
            end=entry.span[1],
        )
        # gRefCOCO's converter writes the name of a file as `dataset_name`.
        stated = name if (name := entry.dataset_name or "").startswith("refcoco") else source
        yield imported_sample(
            where,
            "posts" if entry.sample_id else stated,
            split,
            entry.file_name,
            (entry.width, entry.height),
            [query],
            **entry.post_fields(),
        )
