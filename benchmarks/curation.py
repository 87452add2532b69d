"""`groundset curate` beside the stock libraries on real tweets: speed, verdicts, start-up and memory."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from tests.weights import use_test_weights

GROUNDSET = [sys.executable, "-m", "groundset"]
BEAM_RUN = [
    Path(sys.executable).with_name("beam"),
    "run",
    Path(__file__).parents[1] / "pipeline" / "curate.py",
]
EVERY_IMAGE = (
    "--min-queries=0"  # or we would skip the images of posts with no query, which the baseline judges
)
TURNS = 3  # a whole run of ours alternates with a third of the baseline's, so both meet the same noise


@dataclass
class Measured:
    seconds: float
    peak_gb: float
    output: str


def measure(data: Path) -> dict[str, object]:
    use_test_weights()
    posts = data / "tweets" / "posts.jsonl"
    reference = [
        json.loads(line) for line in (data.parent / "reference" / "tweets.jsonl").read_bytes().splitlines()
    ]
    with tempfile.TemporaryDirectory() as scratch:
        runs = Path(scratch)
        startup = _startup(posts, runs)
        basics, stock = [], {"seconds": 0, "reasons": {}}
        for turn in range(TURNS):
            output = f"--output={runs}/basic{turn}"
            basics.append(_run([*GROUNDSET, "curate", posts, "--preset=basic", EVERY_IMAGE, output]))
            printed = _run([sys.executable, "-m", "benchmarks.stock", posts, str(turn), str(TURNS)]).output
            part = json.loads(printed.splitlines()[-1])
            stock = part | {
                "seconds": stock["seconds"] + part["seconds"],
                "reasons": stock["reasons"] | part["reasons"],
            }
        seconds = statistics.mean(run.seconds for run in basics)
        beam = _run(
            [*BEAM_RUN, f"--input={posts}", "--preset=basic", EVERY_IMAGE, f"--output={runs / 'beam'}"]
        )
        paper = _run(
            [*GROUNDSET, "curate", posts, "--preset=paper", EVERY_IMAGE, f"--output={runs / 'paper'}"]
        )
        reasons = {name: _reasons(runs / name) for name in ("basic0", "beam", "paper")}
    expected = {preset: {row["post_id"]: row[preset] for row in reference} for preset in ("basic", "paper")}
    count = len(reference)
    return {
        "speedup": round(stock["seconds"] / (seconds - startup), 2),
        "speedup_with_our_startup": round(stock["seconds"] / seconds, 2),
        "agreement": _agreement(reasons["basic0"], expected["basic"]),
        "agreement_paper": _agreement(reasons["paper"], expected["paper"]),
        "agreement_of_stock": _agreement(stock["reasons"], expected["basic"]),
        "agreement_of_entry_points": _agreement(reasons["beam"], reasons["basic0"]),
        "startup_s": round(startup, 2),
        "help_s": round(statistics.median(_run([*GROUNDSET, "--help"]).seconds for _ in range(5)), 2),
        "peak_gb": round(max(run.peak_gb for run in (*basics, beam, paper)), 2),
        "posts": count,
        "posts_per_s": round(count / (seconds - startup), 2),
        "stock_posts_per_s": round(count / stock["seconds"], 2),
        "stock_threads": stock["threads"],
        "basic_command_s": [round(run.seconds, 1) for run in basics],
        "beam_command_s": round(beam.seconds, 1),
        "paper_command_s": round(paper.seconds, 1),
    }


def _startup(posts: Path, runs: Path) -> float:
    """The quickest of three whole runs on one post, after one that may have to convert the models."""
    single = runs / "single.jsonl"
    single.write_bytes(posts.read_bytes().splitlines()[0])
    command = [*GROUNDSET, "curate", single, f"--image-root={posts.parent}", EVERY_IMAGE]
    return min([_run([*command, f"--output={runs / str(attempt)}"]).seconds for attempt in range(4)][1:])


def _run(command: list) -> Measured:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Measured(time.perf_counter() - start, kilobytes * 1024 / 1e9, output)


def _reasons(run: Path) -> dict[str, str | None]:
    return {row["post_id"]: row["reason"] for row in pq.read_table(run / "decisions").to_pylist()}


def _agreement(found: dict[str, str | None], expected: dict[str, str | None]) -> float:
    return round(sum(found[post] == reason for post, reason in expected.items()) / len(expected), 4)
