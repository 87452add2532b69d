"""The export formats. Each writes the splits into a folder, and describes its files for the card."""

import hashlib
import json
import pickle
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from groundset.annotated import AnnotatedSample, write_shards
from groundset.annotation.exports.coco_file import coco_file, file_name, post_fields, write_image

Splits = Mapping[str, Iterator[AnnotatedSample]]


def write_coco(splits: Splits, folder: Path) -> None:
    """MDETR's form for referring expressions: an entry in `images` for each query."""
    for split, samples in splits.items():
        with coco_file(folder / f"{split}.json") as coco:
            for original_id, sample in enumerate(samples, 1):
                write_image(sample, folder)
                for query in sample.queries:
                    phrase = [[0, len(query.text)]]
                    image_id = coco.add_image(
                        sample,
                        caption=query.text,
                        dataset_name="groundset",
                        original_id=original_id,
                        tokens_negative=phrase if query.absent else [],
                        absent=query.absent,
                        span=[query.start, query.end],
                        **post_fields(sample),
                    )
                    for box in query.boxes:
                        coco.add_box(image_id, box, tokens_positive=phrase)


def write_refcoco(splits: Splits, folder: Path) -> None:
    refs: list[dict[str, Any]] = []
    with coco_file(folder / "instances.json") as coco:
        for split, samples in splits.items():
            for sample in samples:
                write_image(sample, folder)
                image_id = coco.add_image(sample, **post_fields(sample))
                for query in sample.queries:
                    words = query.text.lower().split()
                    sentence = {
                        "sent_id": len(refs),
                        "raw": query.text,
                        "sent": " ".join(words),
                        "tokens": words,
                    }
                    box_ids = [coco.add_box(image_id, box) for box in query.boxes]
                    refs.append(
                        {
                            "ref_id": len(refs),
                            "image_id": image_id,
                            "file_name": file_name(sample),
                            "split": split,
                            "sent_ids": [len(refs)],
                            "sentences": [sentence],
                            "ann_id": box_ids or [-1],
                            "category_id": [1] * len(box_ids) or [-1],
                            "no_target": query.absent,
                        }
                    )
    (folder / "grefs(unc).json").write_text(json.dumps(refs), "ascii")
    # RefCOCO itself can say neither "several" nor "none".
    single = [
        ref | {"ann_id": ref["ann_id"][0], "category_id": 1} for ref in refs if ref["category_id"] == [1]
    ]
    (folder / "refs(unc).p").write_bytes(pickle.dumps(single, protocol=2))


def write_parquet(splits: Splits, folder: Path) -> None:
    for split, samples in splits.items():
        write_shards(folder / "data", split, (replace(sample, task=None) for sample in samples))


def write_ids(splits: Splits, folder: Path) -> None:
    for split, samples in splits.items():
        with (folder / f"{split}.jsonl").open("w", encoding="ascii") as file:
            for sample in samples:
                labels = {
                    "post_id": sample.post_id,
                    "image_index": sample.image_index,
                    "width": sample.width,
                    "height": sample.height,
                    "text_sha256": hashlib.sha256((sample.text or "").encode()).hexdigest(),
                    "queries": [
                        {
                            "start": query.start,
                            "end": query.end,
                            "boxes": [[round(value, 2) for value in box] for box in query.boxes],
                            "absent": query.absent,
                        }
                        for query in sample.queries
                    ],
                }
                print(json.dumps(labels), file=file)


@dataclass(frozen=True)
class Format:
    write: Callable[[Splits, Path], None]
    layout: str
    data_files: str | None = None  # where Hugging Face finds a split
    needs: Callable[[AnnotatedSample], object] = lambda sample: True
    lacking: str = ""
    has_content: bool = True


FORMATS = {
    "coco": Format(
        write_coco,
        "`images/` and a COCO file for each split, in MDETR's form: each entry of `images` is one query, "
        "with the phrase as its `caption`. An absent query has no annotations. Boxes are x, y, width, "
        "height in pixels.",
    ),
    "refcoco": Format(
        write_refcoco,
        "`images/`, `instances.json` and `refs(unc).p` as in RefCOCO, which holds the queries that have "
        "one box. `grefs(unc).json`, as in gRefCOCO, holds them all. Boxes are x, y, width, height in "
        "pixels, with no masks.",
    ),
    "parquet": Format(
        write_parquet,
        "A row for each image, for `datasets.load_dataset`. Each of its `queries` has a span in code "
        "points of `text`, and `boxes` or `absent`. Boxes are x1, y1, x2, y2 in pixels.",
        data_files="data/{split}-*.parquet",
        needs=lambda sample: sample.image.bytes,
        lacking="image. Pull it again with its run, or with --images",
    ),
    "ids": Format(
        write_ids,
        "A line for each image, with ids and labels only: fetch the posts from their platform. Spans count "
        "code points of the text as groundset reads it, whose hash is `text_sha256`. Boxes are x1, y1, x2, "
        "y2 in pixels of the upright image at `width` by `height`.",
        data_files="{split}.jsonl",
        needs=lambda sample: sample.post_id,
        lacking="post id, so there is nothing to fetch it by",
        has_content=False,
    ),
}
