"""What the JSON exports share: images as files, COCO's boxes, and lists too long to hold in memory."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from groundset.annotated import AnnotatedSample
from groundset.boxes import area, xyxy_to_xywh
from groundset.records import Box

_CATEGORY = {"id": 1, "name": "object", "supercategory": "object"}


class JsonList:
    """The items of a list, without its brackets."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.count = 0

    def append(self, item: dict[str, Any]) -> None:
        self.file.write((b",\n" if self.count else b"") + json.dumps(item).encode())
        self.count += 1


class CocoFile:
    def __init__(self, images: JsonList, annotations: JsonList) -> None:
        self._images, self._annotations = images, annotations

    def add_image(self, sample: AnnotatedSample, **fields: Any) -> int:
        image_id = self._images.count + 1
        described = {
            "id": image_id,
            "file_name": file_name(sample),
            "width": sample.width,
            "height": sample.height,
        }
        self._images.append(described | {"sample_id": sample.sample_id} | fields)
        return image_id

    def add_box(self, image_id: int, box: Box, **fields: Any) -> int:
        box_id = self._annotations.count + 1
        geometry = {"bbox": [round(value, 2) for value in xyxy_to_xywh(box)], "area": round(area(box), 2)}
        constant = {"category_id": _CATEGORY["id"], "iscrowd": 0, "segmentation": []}
        self._annotations.append({"id": box_id, "image_id": image_id} | geometry | constant | fields)
        return box_id


@contextmanager
def coco_file(path: Path) -> Iterator[CocoFile]:
    with path.open("wb") as file, tempfile.TemporaryFile(dir=path.parent) as annotations:
        file.write(
            b'{"info": {}, "licenses": [], "categories": [%s], "images": [\n' % json.dumps(_CATEGORY).encode()
        )
        yield CocoFile(JsonList(file), JsonList(annotations))
        file.write(b'], "annotations": [\n')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        file.write(b"]}\n")


def file_name(sample: AnnotatedSample) -> str:
    return Path(sample.image.path).name


def write_image(sample: AnnotatedSample, folder: Path) -> None:
    if sample.image.bytes:
        (folder / "images").mkdir(exist_ok=True)
        (folder / "images" / file_name(sample)).write_bytes(sample.image.bytes)


def post_fields(sample: AnnotatedSample) -> dict[str, str]:
    fields = {"text": sample.text, "post_id": sample.post_id, "source_url": sample.source_url}
    return {name: value for name, value in fields.items() if value is not None}
