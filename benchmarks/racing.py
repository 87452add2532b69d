"""Times `groundset curate` and the stock baseline in turns, so that both meet the same noise."""

import json
import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from benchmarks.timing import Measured, timed

GROUNDSET = [sys.executable, "-m", "groundset"]
BEAM_RUN = [Path(sys.executable).with_name("beam"), "run", Path(__file__).parents[1] / "pipeline/curate.py"]
# Or we would skip the images of posts with no query, which the baseline judges.
EVERY_IMAGE = "--min-queries=0"


@dataclass
class Race:
    posts: int
    startup: Measured
    ours: list[Measured] = field(default_factory=list)  # whole runs, in `runs/PRESET0` and so on
    stock_seconds: float = 0
    stock_threads: int = 0
    stock_reasons: dict[str, str | None] = field(default_factory=dict)

    def figures(self) -> dict[str, object]:
        seconds = statistics.mean(run.seconds for run in self.ours)
        scale = self.posts / len(self.stock_reasons)
        return {
            "speedup": round(scale * self.stock_seconds / (seconds - self.startup.seconds), 2),
            "speedup_with_our_startup": round(scale * self.stock_seconds / seconds, 2),
            "startup_s": round(self.startup.seconds, 2),
            "posts": self.posts,
            "posts_per_s": round(self.posts / (seconds - self.startup.seconds), 2),
            "stock_posts": len(self.stock_reasons),
            "stock_posts_per_s": round(len(self.stock_reasons) / self.stock_seconds, 2),
            "stock_threads": self.stock_threads,
        }


def race(data: Path, runs: Path, preset: str, *, turns: int, stock_step: int) -> Race:
    """In each turn we curate all the tweets, and the baseline judges every `stock_step`th of them."""
    posts, ordered = data / "tweets/posts.jsonl", _by_cost(data)
    result = Race(len(ordered), _startup(data, runs, preset))
    for turn in range(turns):
        result.ours.append(curate(posts, runs / f"{preset}{turn}", f"--preset={preset}"))
        first = (2 * turn + 1) * stock_step // (2 * turns)
        share = _write_posts(runs / "share.jsonl", ordered[first::stock_step])
        part = json.loads(timed([sys.executable, "-m", "benchmarks.stock", share]).output.splitlines()[-1])
        result.stock_seconds += part["seconds"]
        result.stock_threads = part["threads"]
        result.stock_reasons |= part["reasons"]
    return result


def curate(posts: Path, output: Path, *flags: str) -> Measured:
    return timed([*GROUNDSET, "curate", posts, EVERY_IMAGE, f"--output={output}", *flags])


def curate_one_post(data: Path, output: Path, *flags: str) -> Measured:
    """Models load when first needed, so the post is one that meets them all."""
    kept = next(row for row in reference(data) if row["label"] == "usable" and row["basic"] is None)
    single = output.with_name("single.jsonl")
    if not single.exists():
        _write_posts(single, [tweets(data)[kept["post_id"]]])
    return curate(single, output, f"--image-root={data / 'tweets'}", *flags)


def reference(data: Path) -> list[dict]:
    """The stock libraries' verdict on each tweet, and its label."""
    return [json.loads(line) for line in (data.parent / "reference/tweets.jsonl").read_bytes().splitlines()]


def _startup(data: Path, runs: Path, preset: str) -> Measured:
    """The quickest of three whole runs on one post. The first may have to convert the models."""
    attempts = (curate_one_post(data, runs / f"single{turn}", f"--preset={preset}") for turn in range(3))
    return min(attempts, key=lambda run: run.seconds)


def _by_cost(data: Path) -> list[dict]:
    """Sorted by the last model that they reach and by their size, so that every nth is a fair sample."""
    posts = tweets(data)

    def cost(row: dict) -> tuple[bool, bool, int]:
        with Image.open(posts[row["post_id"]]["image"]) as image:
            return "text_area" in row, "confidences" in row, image.width * image.height

    return [posts[row["post_id"]] for row in sorted(reference(data), key=cost)]


def tweets(data: Path) -> dict[str, dict]:
    """By id, each with the whole path of its image."""
    posts = map(json.loads, (data / "tweets/posts.jsonl").read_bytes().splitlines())
    return {post["id"]: post | {"image": str(data / "tweets" / post["image"])} for post in posts}


def _write_posts(path: Path, posts: list[dict]) -> Path:
    path.write_text("".join(json.dumps(post) + "\n" for post in posts))
    return path
