"""`groundset curate` beside Data-Juicer on the steps that both have, with the same YOLO weights."""

import tempfile
from pathlib import Path

import joblib
import pyarrow.parquet as pq

from benchmarks import data_juicer
from benchmarks.racing import curate, curate_one_post, tweets
from tests.weights import use_test_weights

SHARED_STEPS = ("--preset=basic", "--no-reject-off-topic", "--no-reject-text", "--reject-duplicates")


def measure(data: Path) -> dict[str, object]:
    """Whole commands, after one to warm each side up. Data-Juicer gets its best number of processes."""
    use_test_weights()
    posts = list(tweets(data).values())
    with tempfile.TemporaryDirectory() as scratch:
        runs, theirs = Path(scratch), {}
        curate_one_post(data, runs / "single", *SHARED_STEPS)
        data_juicer.process(posts[:8], runs / "theirs", 1)
        ours = []
        for processes in sorted({1, joblib.cpu_count()}):
            ours.append(curate(data / "tweets/posts.jsonl", runs / f"ours{processes}", *SHARED_STEPS))
            theirs[processes], they_kept = data_juicer.process(posts, runs / "theirs", processes)
        we_kept = set(pq.read_table(runs / "ours1/samples", columns=["post_id"])["post_id"].to_pylist())
    our_best, their_best = (min(side, key=lambda run: run.seconds) for side in (ours, theirs.values()))
    return {
        "vs_data_juicer": round(their_best.seconds / our_best.seconds, 2),
        "seconds": [round(run.seconds, 1) for run in ours],
        "data_juicer_seconds": {processes: round(run.seconds, 1) for processes, run in theirs.items()},
        "agreement": round(1 - len(we_kept ^ they_kept) / len(posts), 4),
        "kept": len(we_kept),
        "data_juicer_kept": len(they_kept),
    }
