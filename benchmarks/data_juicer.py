"""Runs the real Data-Juicer: it decodes each image, counts YOLO's objects and removes copies."""

import json
import os
import shutil
from importlib.metadata import version
from pathlib import Path

from benchmarks.environments import installed
from benchmarks.timing import Measured, timed
from groundset.store.catalog import locate

VERSION = "1.6.1"

_UNDECLARED = ("aiohttp", "imagededup", "jsonargparse<4.47", "ray")  # it fails without these

# Or it would install whatever it lacks while it is timed.
_OFFLINE = {"UV_OFFLINE": "1", "PIP_NO_INDEX": "1", "HF_HUB_OFFLINE": "1"}
_COUNT = "lambda sample: {**sample, 'objects': len(sample['__dj__meta__']['__dj__class_label__'][0])}"


def process(posts: list[dict], folder: Path, processes: int) -> tuple[Measured, set[str]]:
    """The whole command, and the ids of the posts that it kept."""
    same = [f"{name}=={version(name)}" for name in ("torch", "torchvision", "ultralytics-opencv-headless")]
    command = installed(f"data-juicer-{VERSION}", f"py-data-juicer=={VERSION}", *_UNDECLARED, *same)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    rows = ({"id": post["id"], "text": post["text"], "images": [post["image"]]} for post in posts)
    (folder / "posts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    detection = {"model_path": str(locate("yolo26n.pt").path), "conf": 0.25, "iou": 0.7}
    recipe = {
        "dataset_path": str(folder / "posts.jsonl"),
        "export_path": str(folder / "output/kept.jsonl"),
        "ds_cache_dir": str(folder / "cache"),
        "np": processes,
        "auto_op_parallelism": False,
        "open_monitor": False,
        "process": [
            {"image_detection_yolo_mapper": detection},
            {"python_lambda_mapper": {"lambda_str": _COUNT, "num_proc": 1}},
            {"specified_numeric_field_filter": {"field_key": "objects", "min_value": 2, "num_proc": 1}},
            {"image_deduplicator": {"method": "phash"}},
        ],
    }
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    done = timed([command / "dj-process", "--config", folder / "recipe.yaml"], env=os.environ | _OFFLINE)
    return done, {json.loads(line)["id"] for line in (folder / "output/kept.jsonl").read_bytes().splitlines()}
