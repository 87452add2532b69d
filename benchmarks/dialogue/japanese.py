"""Recall@1 of COCO's category names in Japanese and in English, by one multilingual grounder."""

import json
from collections import defaultdict
from pathlib import Path

from benchmarks.dialogue.caching import with_cached_frames
from benchmarks.dialogue.japanese_names import TEST
from benchmarks.kept import trained_once
from groundset import Grounder
from groundset.boxes import iou
from groundset.cli.main import main
from groundset.training.grounding.checkpoint import CARD_FILE, FORMAT_VERSION
from groundset.training.grounding.options import with_preset


def multilingual_grounder(data: Path) -> Path:
    """Trained on the RefCOCO subset, which is all English, and kept."""

    def train(folder: Path) -> None:
        flags = ["--preset", "multilingual", "--no-enrich", "--output", str(folder)]
        if main(["train-grounder", str(data / "refcoco"), *flags]):
            raise SystemExit(1)

    return trained_once(
        "multilingual", (FORMAT_VERSION, with_preset({"preset": "multilingual"})), CARD_FILE, train
    )


def measure_japanese(data: Path, zero_shot: Grounder) -> dict[str, float]:
    grounder = with_cached_frames(Grounder.load(multilingual_grounder(data), device="cpu"))
    english = {name: name for name in TEST}
    hits = {
        "japanese": _hits(grounder, data / "coco", TEST),
        "english": _hits(grounder, data / "coco", english),
        "english_zero_shot": _hits(zero_shot, data / "coco", english),
    }
    recalls = {name: sum(found) / len(found) for name, found in hits.items()}
    ratios = {
        "ratio": recalls["japanese"] / recalls["english"],
        "ratio_to_zero_shot": recalls["japanese"] / recalls["english_zero_shot"],
    }
    return {name: round(share, 4) for name, share in (recalls | ratios).items()} | {
        "queries": len(hits["english"])
    }


def _hits(grounder: Grounder, coco: Path, names: dict[str, str]) -> list[bool]:
    """For each category in each photograph, whether its name's best box is on one of its objects."""
    document = json.loads((coco / "instances.json").read_bytes())
    categories = {category["id"]: category["name"] for category in document["categories"]}
    boxes = defaultdict(lambda: defaultdict(list))
    for annotation in document["annotations"]:
        x, y, width, height = annotation["bbox"]
        boxes[annotation["image_id"]][names[categories[annotation["category_id"]]]].append(
            (x, y, x + width, y + height)
        )
    return [
        any(
            iou(best, truth) >= 0.5
            for best in ranking.boxes[:1]
            for truth in boxes[image["id"]][ranking.phrase]
        )
        for image in document["images"]
        for ranking in grounder.rank(coco / "images" / image["file_name"], list(boxes[image["id"]]))
    ]
