"""`groundset curate` beside Data-Juicer on the steps that both have, with the same YOLO weights."""

import tempfile
from pathlib import Path

import joblib
import pyarrow.parquet as pq

from benchmarks import data_juicer
from benchmarks.racing import curate, curate_one_post, tweets
from tests.weights import use_test_weights

SHARED_STEPS = ("--preset=basic", "--no-reject-off-topic", "--no-reject-text", "--reject-duplicates")
FEW = 8  # posts, enough for every process to load the model


def measure(data: Path) -> dict[str, object]:
    """Whole commands, after one to warm each side up. Data-Juicer gets its best number of processes."""
    use_test_weights()
    posts = list(tweets(data).values())
    with tempfile.TemporaryDirectory() as scratch:
        runs, ours, theirs, net = Path(scratch), [], [], []
        curate_one_post(data, runs / "warming", *SHARED_STEPS)
        our_start = curate_one_post(data, runs / "single", *SHARED_STEPS).seconds
        data_juicer.process(posts[:FEW], runs / "theirs", 1)
        for processes in sorted({1, joblib.cpu_count()}):
            ours.append(curate(data / "tweets/posts.jsonl", runs / f"ours{processes}", *SHARED_STEPS).seconds)
            whole, they_kept = data_juicer.process(posts, runs / "theirs", processes)
            start, _ = data_juicer.process(posts[:FEW], runs / "theirs", processes)
            theirs.append(whole.seconds)
            net.append((whole.seconds - start.seconds) / (len(posts) - FEW))
        we_kept = set(pq.read_table(runs / "ours1/samples", columns=["post_id"])["post_id"].to_pylist())
    return {
        "vs_data_juicer": round(min(theirs) / min(ours), 2),
        "vs_data_juicer_startup_aside": round(min(net) * (len(posts) - 1) / (min(ours) - our_start), 2),
        "seconds": [round(seconds, 1) for seconds in ours],
        "data_juicer_seconds": [round(seconds, 1) for seconds in theirs],
        "agreement": round(1 - len(we_kept ^ they_kept) / len(posts), 4),
        "kept": len(we_kept),
        "data_juicer_kept": len(they_kept),
    }
