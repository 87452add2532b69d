import os
import shutil
import signal
import subprocess
import time

import pytest

from groundset.pipeline import graph, planning
from groundset.pipeline.removal import remove_posts
from groundset.pipeline.run_folder import RunFolder
from tests.downloading.server import Reply, Server
from tests.pipeline.runs import BIN, curate, read_posts, reasons, rows, summary, write_posts


@pytest.fixture
def small_units(monkeypatch):
    monkeypatch.setattr(planning, "UNIT_ROWS", 2)
    monkeypatch.setattr(graph, "UNITS_PER_SHARD", 2)


def test_a_finished_run_is_not_scored_again(sample, sample_run, tmp_path, small_units, measured):
    assert curate(sample, tmp_path) == 0 and len(measured) == 7
    assert curate(sample, tmp_path) == 0 and len(measured) == 7
    assert len(list((tmp_path / "samples").iterdir())) == 3
    assert all(rows(tmp_path, kind) == rows(sample_run, kind) for kind in ("decisions", "samples"))


def test_changed_input_or_settings_leave_nothing_stale(own_sample, tmp_path, small_units, measured):
    run, images = tmp_path / "run", own_sample.parent / "images"
    assert curate(own_sample, run) == 0
    measured.clear()

    before = (images / "bus.jpg").stat()
    (images / "bus.jpg").write_bytes((images / "cat.jpg").read_bytes().ljust(before.st_size, b"\0"))
    os.utime(images / "bus.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert curate(write_posts(own_sample, read_posts(own_sample)[:4]), run) == 0
    assert reasons(run) == {"bus": "few_objects", "coaches": None, "coffee": "off_topic", "motorcycle": None}
    assert len(measured) == 2

    assert curate(own_sample, run, "--min-objects=9") == 0
    assert len(rows(run, "decisions")) == 4 and rows(run, "samples") == []
    assert summary(run)["settings"]["min_objects"] == 9


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes(own_sample, tmp_path, measured, stop):
    posts = [{"id": str(number), "text": "a cat", "image": "images/cat.jpg"} for number in range(200)]
    run = tmp_path / "run"
    command = [BIN / "groundset", "curate", write_posts(own_sample, posts), "--output", run]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while not list(run.glob("work/scored/[!.]*")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(stop)
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    assert not (run / "summary.json").exists()
    assert curate(own_sample, run) == 0
    assert list(reasons(run).items()) == [(post["id"], "few_objects") for post in posts]
    assert 0 < len(measured) <= 200 - planning.UNIT_ROWS


def test_downloads_follow_the_text_checks_and_only_passing_failures_are_retried(sample, tmp_path, measured):
    photo = Reply((sample.parent / "images/bus.jpg").read_bytes())
    replies = {"/ok": photo, "/busy": [Reply(status=503), photo], "/gone": Reply(status=404), "/mute": photo}
    with Server(replies) as server:
        posts = [
            {"id": path, "text": "🎉" if path == "/mute" else "a bus", "image": server.url(path)}
            for path in replies
        ]
        arguments = (write_posts(tmp_path / "posts.jsonl", posts), tmp_path / "run", "--download-retries=0")
        assert curate(*arguments) == 1
        assert list(reasons(tmp_path / "run").values()) == ["private_address"] * 3 + ["no_query"]
        assert curate(*arguments, "--allow-private-hosts") == 0
        assert list(reasons(tmp_path / "run").values()) == [
            None,
            "download_failed",
            "missing_image",
            "no_query",
        ]
        assert curate(*arguments, "--allow-private-hosts") == 0
        assert list(reasons(tmp_path / "run").values()) == [None, None, "missing_image", "no_query"]
        assert [server.hits(path) for path in replies] == [1, 2, 1, 0] and len(measured) == 2


def test_a_repeated_picture_is_reported_and_can_be_named_a_placeholder(own_sample, tmp_path):
    posts = [{"id": str(number), "text": "a cat", "image": "images/cat.jpg"} for number in range(3)]
    write_posts(own_sample, [*posts, {"id": "bus", "text": "a bus", "image": "images/bus.jpg"}])
    assert curate(own_sample, tmp_path / "run") == 0
    ((notice, count),) = summary(tmp_path / "run")["counts"]["repeated_images"].items()
    assert count == 3 and curate(own_sample, tmp_path / "run", "--placeholders", notice) == 0
    assert summary(tmp_path / "run")["counts"]["rejected"] == {"placeholder": 3}


def test_a_removed_post_leaves_no_trace_and_never_returns(sample, sample_run, tmp_path):
    run = shutil.copytree(sample_run, tmp_path / "run")
    assert remove_posts(run, {"bus", "cat", "unknown"}) == 1
    for _ in range(2):
        assert reasons(run) == reasons(sample_run) | {"bus": "removed", "cat": "removed"}
        assert [row["post_id"] for row in rows(run, "samples")] == ["coaches", "motorcycle"]
        assert summary(run)["counts"]["kept"] == 2
        stored = b"".join(file.read_bytes() for file in run.rglob("*") if file.is_file())
        assert b"dark suit" in stored and b"blue bus" not in stored and b"greenest" not in stored
        assert curate(sample, run) == 0


def test_a_folder_of_other_files_is_left_alone(sample, tmp_path, capsys):
    (tmp_path / "summary.json").write_text("mine")
    assert curate(sample, tmp_path) == 1 and "not a run's folder" in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_two_commands_cannot_share_a_folder(sample, tmp_path, capsys):
    with RunFolder(tmp_path).lock():
        assert curate(sample, tmp_path) == 1
    assert "Another command is writing" in capsys.readouterr().err
