import io
import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from groundset.errors import GroundsetError
from groundset.schemas import SAMPLES
from groundset.training.captioning.loading import divide, load_captions
from groundset.training.data.options import ImageOptions


def noise(seed):
    encoded = io.BytesIO()
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(16, 16), dtype=np.uint8)).save(
        encoded, "JPEG"
    )
    return encoded.getvalue()


def write(folder, files):
    """Text is saved as on Windows."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int):
            (folder / name).write_bytes(noise(content))
        else:
            text = content if isinstance(content, str) else json.dumps(content)
            (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return folder


def captions_by_split(folder, **options):
    splits = divide(load_captions([str(folder)], ImageOptions(**options)), folder)
    return {name: [list(image.captions) for image in images] for name, images in splits.items() if images}


def coco(name, *captions):
    annotations = [{"image_id": 5, "caption": caption} for caption in captions]
    return {"images": [{"id": 5, "file_name": name}], "annotations": annotations}


def karpathy(name, split, *captions):
    return {"filename": name, "split": split, "sentences": [{"raw": caption} for caption in captions]}


ONE, TWO = "1_0123456789.jpg", "2_abcdef0123.jpg"
LAYOUTS = {
    "flickr8k": {
        "Flickr8k_text/Flickr8k.token.txt": f"{ONE}#0\tA café\n{ONE}#1\tb\n\n{TWO}#0\tc\n3.jpg.1#0\tunlisted",
        "Flickr8k_text/Flickr_8k.trainImages.txt": ONE,
        "Flickr8k_text/Flickr_8k.devImages.txt": TWO,
        f"Flicker8k_Dataset/{ONE}": 1,
        f"Flicker8k_Dataset/{TWO}": 2,
    },
    "flickr30k": {
        "results_20130124.token": "1.jpg#0\tA café\n1.jpg#1\tb\n2.jpg#0\tc\n",
        "train.txt": "1\n",
        "val.txt": "2\n",
        "flickr30k-images/1.jpg": 1,
        "flickr30k-images/2.jpg": 2,
    },
    "coco": {
        "annotations/captions_train2017.json": coco("000000000001.jpg", "A café", "b", "..."),
        "annotations/captions_val2017.json": coco("000000000002.jpg", "c"),
        "train2017/000000000001.jpg": 1,
        "val2017/000000000002.jpg": 2,
    },
    "karpathy": {
        "dataset_coco.json": {
            "images": [
                karpathy("COCO_val2014_000000000001.jpg", "restval", "A café", "b"),
                karpathy("COCO_val2014_000000000002.jpg", "val", "c"),
                karpathy("COCO_val2014_000000000002.jpg", "train", "it is in val too"),
            ]
        },
        "val2014/COCO_val2014_000000000001.jpg": 1,
        "val2014/COCO_val2014_000000000002.jpg": 2,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_published_layout_is_read_from_its_folder(tmp_path, layout):
    assert captions_by_split(write(tmp_path, LAYOUTS[layout])) == {"train": [["A café", "b"]], "val": [["c"]]}


def test_curated_posts_lose_their_markup_and_stay_in_one_split(tmp_path):
    text = "my #puppy with @ann today 🐶 https://example.com/a"
    rows = [
        {
            "sample_id": f"{n}",
            "post_id": f"{n // 2}",
            "text": text,
            "image": {"bytes": noise(n), "path": "a.jpg"},
        }
        for n in range(60)
    ]
    (tmp_path / "samples").mkdir()
    pq.write_table(pa.Table.from_pylist(rows, SAMPLES), tmp_path / "samples" / "part-0.parquet")
    splits = divide(load_captions([str(tmp_path)], ImageOptions()), tmp_path / "output")
    assert splits["train"][0].captions[0].split() == ["my", "puppy", "with", "today"]
    assert sum(map(len, splits.values())) == 60
    for images in splits.values():
        assert set(Counter(image.sample.post_id for image in images).values()) <= {2}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"results_20130124.token": "1.jpg#0\ta\n2.jpg,b"}, r"\.token, line 2 is not IMAGE#N"),
        ({"results_20130124.token": "1.jpg#0\ta dog\tchecked"}, r"\.token, line 1 is not IMAGE#N"),
        ({"val.txt": ""}, "no val image"),
        ({"results_20130124.token": "3.jpg#0\ta", "val.txt": "3"}, r"3\.jpg was not found"),
        ({"dataset_a.json": {"images": [karpathy("1.jpg", "trian", "a")]}}, r"'trian' - at `\$.images\[0\]"),
        ({"dataset_a.json": coco("1.jpg", "a") | {"images": []}}, "annotation 1: there is no image 5"),
        ({"dataset_a.json": coco("1.jpg")}, "no image with a caption"),
    ],
)
def test_bad_captions_are_named(tmp_path, change, message):
    with pytest.raises(GroundsetError, match=message):
        captions_by_split(write(tmp_path, LAYOUTS["flickr30k"] | change))


def test_missing_images_can_be_skipped(tmp_path):
    tokens = "1.jpg#0\ta\n2.jpg#0\tb\n3.jpg#0\tc"
    write(tmp_path, LAYOUTS["flickr30k"] | {"results_20130124.token": tokens, "train.txt": "1\n3"})
    assert captions_by_split(tmp_path, skip_missing_images=True) == {"train": [["a"]], "val": [["b"]]}
