import json

import pytest

from groundset.boxes import iou
from groundset.bundled_images import bundled_photo
from groundset.cli.main import main
from groundset.training.dialogue import output
from tests.training.dialogue.scenes import SQUARES, colour_grounder, shot
from tests.training.dialogue.test_reading import write_video

KNP = """# S-ID:toy-0
* 1D
+ 1D
red red red 名詞 6 普通名詞 1 * 0 * 0 NIL
が が が 助詞 9 格助詞 1 * 0 * 0 NIL
* -1D
+ -1D
ある ある ある 動詞 2 * 0 子音動詞ラ行 10 基本形 2 NIL
EOS
# S-ID:toy-1
* -1D
+ -1D <rel type="=" target="red" sid="toy-0" id="0"/>
それ それ それ 指示詞 7 名詞形態指示詞 1 * 0 * 0 NIL
EOS
"""


@pytest.fixture
def _knows_colours(monkeypatch):
    monkeypatch.setattr("groundset.cli.dialogue.load_grounder", lambda _: colour_grounder())


@pytest.fixture
def release(tmp_path):
    """One dialogue, laid out as J-CRe3 is."""
    rectangle = dict(zip(("x1", "y1", "x2", "y2"), SQUARES["red"], strict=True))
    box, direct = (
        {"instanceId": "1", "className": "tile", "rect": rectangle},
        [{"type": "=", "instanceId": "1"}],
    )
    said = [[("redが", direct), ("ある", [{"type": "ガ", "instanceId": "1"}])], [("それ", direct)]]
    visual = {
        "images": [{"imageId": name, "boundingBoxes": [box]} for name in "12"],
        "utterances": [{"phrases": [{"text": text, "relations": to} for text, to in line]} for line in said],
    }
    info = {
        "utterances": [{"sids": ["toy-0"], "start": 0}, {"sids": ["toy-1"], "start": 400}],
        "images": [
            {"id": name, "path": f"images/{name}.png", "time": 1000 * at} for at, name in enumerate("12")
        ],
    }
    files = {
        "id/test.id": "toy\n",
        "textual_annotations/toy.knp": KNP,
        "visual_annotations/toy.json": json.dumps(visual),
        "recording/toy/info.json": json.dumps(info),
        "recording/toy/images/.keep": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8-sig", newline="\r\n")
    for name in "12":
        shot().save(tmp_path / "recording" / "toy" / "images" / f"{name}.png")
    return tmp_path


def answers(folder):
    return [json.loads(line) for line in (folder / "answers.jsonl").read_bytes().splitlines()]


def test_a_video_with_the_real_grounder(tmp_path):
    photo = bundled_photo("coffee").resize((600, 400))
    video = write_video(tmp_path / "a.mp4", [photo.crop((x, 0, x + 560, 400)) for x in (0, 40)], 1)
    lines = [
        {"start": 0, "text": "Here is your cup."},
        {"start": 0.6, "text": "Pass it.", "speaker": "<b>"},
    ]
    (tmp_path / "a.json").write_text(json.dumps(lines))
    flags = ["--output", str(tmp_path), "--engine", "torch", "--device", "cpu", "--no-second-look"]
    assert main(["dialogue", str(video), str(tmp_path / "a.json"), *flags]) == 0
    (named,), (pronoun,) = (answer["phrases"] for answer in answers(tmp_path))
    assert (pronoun["phrase"], pronoun["asked"], len(pronoun["boxes"])) == ("it", "your cup", 10)
    assert pronoun["tracks"][0] == named["tracks"][0] is not None
    assert iou(pronoun["boxes"][0], (130, 18, 370, 300)) > 0.5
    page = (tmp_path / "dialogue.html").read_text("utf-8")
    assert page.count("<rect") == 2 and "&lt;b&gt;" in page and "<b>" not in page


@pytest.mark.usefixtures("_knows_colours")
def test_the_table_of_a_release(release, capsys):
    assert main(["dialogue", str(release), "--output", str(release / "out")]) == 0
    rows = json.loads((release / "out" / "recall.json").read_bytes())["rows"]
    assert [rows[name]["overall"]["at"]["1"] for name in ("baseline", "both", "both oracles")] == [0.5, 1, 1]
    assert rows["baseline"]["by_part_of_speech"]["demonstrative"]["cases"] == 1
    assert "0.005 to 0.05 (2)" in capsys.readouterr().out


@pytest.mark.usefixtures("_knows_colours")
def test_a_recording_with_its_knp_file(release):
    files = [release / "recording" / "toy", release / "textual_annotations" / "toy.knp"]
    assert main(["dialogue", *map(str, files), "--output", str(release / "out")]) == 0
    assert [answer["phrases"][0]["asked"] for answer in answers(release / "out")] == ["red", "red"]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("id/test.id", "toy", "other", "separate download"),
        ("recording/toy/info.json", "images/1", "../1", "outside its folder"),
        ("recording/toy/info.json", "toy-1", "toy-9", "no sentence toy-9"),
        ("visual_annotations/toy.json", "red", "blue", "Utterance 1 of"),
        ("textual_annotations/toy.knp", "* 1D", "?", "not a KNP file"),
    ],
)
def test_a_broken_release_is_explained(release, capsys, name, old, new, message):
    (release / name).write_bytes((release / name).read_bytes().replace(old.encode(), new.encode()))
    assert main(["dialogue", str(release), "--output", str(release / "out")]) == 1
    assert message in capsys.readouterr().err


def test_the_page_keeps_evenly_spaced_frames_of_a_long_recording(monkeypatch):
    monkeypatch.setattr(output, "MOST_STILLS", 4)
    stills = output.Stills()
    for number in range(30):
        stills.offer(number, shot())
    assert [still.answer for still in stills.kept] == [0, 8, 16, 24]
