import json

import av
import numpy as np
import pytest
from PIL import Image

from groundset.errors import GroundsetError
from groundset.training.dialogue.reading.frames import read_frames
from groundset.training.dialogue.reading.transcripts import read_transcript

SAID = [(0.5, "Tea & cake, in the café?"), (62.0, "それを取って。")]
TRANSCRIPTS = {
    "talk.srt": "1\n00:00:00,500 --> 00:00:02,000\n{\\an8}<i>Tea & cake,</i>\nin the café?\n\n"
    "2\n00:01:02,000 --> 00:01:03,000\nそれを取って。\n",
    "talk.VTT": "WEBVTT\n\nfirst\n00:00.500 --> 00:02.000 line:0\n"
    "<v Ann>Tea &amp; cake,\nin the café?</v>\n\n"
    "NOTE not speech\n\nsecond\n00:01:02.000 --> 00:01:03.000\nそれを<ruby>取<rt>と</rt></ruby>って。\n",
    "list.json": json.dumps([{"start": at, "text": text.replace(" ", "\xa0")} for at, text in SAID[::-1]]),
    "whisper.json": json.dumps(
        {"segments": [{"start": start, "end": 70, "text": text} for start, text in SAID]}
    ),
    "info.json": json.dumps(
        {"scenario_id": "a", "utterances": [{"start": 1000 * start, "text": text} for start, text in SAID]}
    ),
}


@pytest.mark.parametrize("name", TRANSCRIPTS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_transcripts(tmp_path, name, encoding, newline):
    (tmp_path / name).write_text(TRANSCRIPTS[name], encoding, newline=newline)
    assert [(one.start, one.text) for one in read_transcript(tmp_path / name)] == SAID


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.srt", b"1\n00:00:01,000 --> soon\nHello\n", r"a\.srt, line 2"),
        ("a.srt", "こんにちは".encode("cp932"), "not UTF-8"),
        ("a.vtt", b"WEBVTT\n", "no utterance"),
        ("a.json", b'[{"start": 1, "text": "a"}, {"text": "b"}]', r"`start` - at `\$\[1\]`"),
        ("a.json", b'[{"start": -1, "text": "a"}]', ">= 0"),
        ("a.txt", b"Hello", "ends in .srt"),
    ],
)
def test_bad_transcripts_are_explained(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(GroundsetError, match=message):
        read_transcript(tmp_path / name)


def write_video(path, images, rate):
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate, width=images[0].width, height=images[0].height)
        stream.codec_context.bit_rate = 4_000_000
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return path


def test_a_video_is_sampled_by_its_own_clock(tmp_path):
    video = write_video(tmp_path / "a.mp4", [Image.new("L", (32, 16), 10 * step) for step in range(25)], 10)
    frames = list(read_frames(video, 2))
    assert [time for time, _ in frames] == [0, 0.5, 1, 1.5, 2]
    assert [np.mean(image) for _, image in frames] == pytest.approx([0, 50, 100, 150, 200], abs=3)


def test_a_folder_is_read_in_order_of_number(tmp_path):
    for number in (10, 2, 1):
        Image.new("L", (4, 4), number).save(tmp_path / f"frame{number}.png")
    (tmp_path / "._frame1.png").write_bytes(b"left by macOS")
    assert [(time, np.max(image)) for time, image in read_frames(tmp_path, 2)] == [(0, 1), (0.5, 2), (1, 10)]


def test_bad_frames_are_explained(tmp_path):
    with pytest.raises(GroundsetError, match="holds no images"):
        read_frames(tmp_path, 1)
    for name in ("1.png", "a.mp4"):
        (tmp_path / name).write_bytes(b"nothing of the kind")
    for source, message in [
        ("", r"1\.png cannot be used"),
        ("a.mp4", "as a video"),
        ("b.mp4", "There is no"),
    ]:
        with pytest.raises(GroundsetError, match=message):
            list(read_frames(tmp_path / source, 1))
