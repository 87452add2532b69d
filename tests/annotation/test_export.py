import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from groundset.annotated import AnnotatedQuery, AnnotatedSample, StoredImage, read_annotated, write_annotated
from groundset.annotation.exports.privacy import masked, without_authors
from tests.annotation.builders import encoded, picture

TEXT = "@someone_1 🐶 two dogs, a sofa, no cat https://example.com/someone_1/status/5"
BOXES = {"two dogs": ((10, 20, 110, 220), (0, 0, 5, 5)), "a sofa": ((30, 40, 50, 80),), "no cat": ()}


def post(name, split, text=TEXT, boxes=BOXES):
    queries = [
        AnnotatedQuery(
            text=phrase,
            start=text.index(phrase),
            end=text.index(phrase) + len(phrase),
            boxes=found,
            absent=not found,
            origin="drawn",
        )
        for phrase, found in boxes.items()
    ]
    return AnnotatedSample(
        sample_id=name,
        source="posts",
        split=split,
        post_id=f"at://did:plc:writer/{name}",
        image_index=0,
        text=text,
        queries=tuple(queries),
        image=StoredImage(encoded(picture(1)), f"{name}.jpg"),
        width=320,
        height=240,
        alt_text="by @someone_1",
        source_url="https://example.com/someone_1",
    )


@pytest.fixture
def export(groundset, tmp_path):
    write_annotated(tmp_path / "set", [post("a", "train"), post("b", "test"), post("c", "withheld")])

    def run(format, *flags, status=0):
        groundset(
            "export",
            tmp_path / "set",
            "--format",
            format,
            "--output",
            tmp_path / "out",
            *flags,
            status=status,
        )
        return tmp_path / "out"

    return run


def test_coco_has_an_entry_for_each_query(export):
    folder = export("coco")
    coco = json.loads((folder / "train.json").read_text())
    assert [(image["caption"], image["absent"]) for image in coco["images"]] == [
        (phrase, not found) for phrase, found in BOXES.items()
    ]
    assert [(box["image_id"], box["bbox"], box["tokens_positive"]) for box in coco["annotations"]] == [
        (1, [10, 20, 100, 200], [[0, 8]]),
        (1, [0, 0, 5, 5], [[0, 8]]),
        (2, [30, 40, 20, 40], [[0, 6]]),
    ]
    assert Image.open(folder / "images" / coco["images"][0]["file_name"]).size == (320, 240)
    assert sorted(path.name for path in (folder / "images").iterdir()) == ["a.jpg", "b.jpg"]


def test_refcoco_has_the_single_boxes_and_grefcoco_all(export):
    folder = export("refcoco")
    boxes = {box["id"]: box for box in json.loads((folder / "instances.json").read_text())["annotations"]}
    refs = pickle.loads((folder / "refs(unc).p").read_bytes())
    assert [(ref["split"], ref["sentences"][0]["sent"], boxes[ref["ann_id"]]["bbox"]) for ref in refs] == [
        (split, "a sofa", [30, 40, 20, 40]) for split in ("train", "test")
    ]
    general = json.loads((folder / "grefs(unc).json").read_text())[:3]
    assert [(ref["ann_id"], ref["no_target"]) for ref in general] == [
        ([1, 2], False),
        ([3], False),
        ([-1], True),
    ]


def test_hugging_face_loads_the_parquet_by_its_card(export, tmp_path):
    import datasets

    folder = export("parquet")
    loaded = datasets.load_dataset(str(folder), cache_dir=tmp_path / "cache")
    [row] = loaded["test"]
    assert list(loaded) == ["train", "test"] and row["image"].size == (320, 240)
    assert [row["text"][query["start"] : query["end"]] for query in row["queries"]] == list(BOXES)
    assert "someone_1" not in str(row) and "did:plc" not in str(row)
    assert "| test | 1 | 2 | 1 | 3 |" in (folder / "README.md").read_text()


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("format", ["coco", "refcoco"])
def test_authors_are_kept_only_on_request(format, export):
    assert all(name in everything_in(export(format, "--keep-authors")) for name in (b"someone_1", b"did:plc"))
    assert not any(name in everything_in(export(format)) for name in (b"someone_1", b"did:plc"))


def test_an_ids_release_holds_no_content_even_over_an_earlier_export(export):
    (export("coco") / "LICENSE").write_text("mine")
    folder = export("ids")
    row = json.loads((folder / "test.jsonl").read_text())
    assert row["post_id"] == "at://did:plc:writer/b"
    assert [TEXT[query["start"] : query["end"]] for query in row["queries"]] == list(BOXES)
    assert not any(content in everything_in(folder) for content in (b"sofa", b"someone_1", b"JFIF"))
    assert (folder / "LICENSE").read_text() == "mine"


def test_a_folder_with_other_files_is_not_overwritten(export, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/README.md").write_text("mine")
    assert (export("coco", status=1) / "README.md").read_text() == "mine"
    assert len(list(read_annotated(tmp_path / "set"))) == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @a_b: hi @c.", "RT @user: hi @user."),
        ("@a.bsky.social's cat, @b@mastodon.social", "@user's cat, @user"),
        ("mail a.b@example.com or /u/someone", "mail @user or @user"),
        ("see instagram.com/someone now", "see http now"),
        ("＠someoneの猫 @某人 @josé", "@userの猫 @user @user"),
        ("me @ the beach, menu/drinks", "me @ the beach, menu/drinks"),
    ],
)
def test_names_are_masked(text, expected):
    assert masked(text) == expected


fillers = st.lists(st.sampled_from(["@a", "@a_long_handle", "🐶", "word", "https://t.co/x"]), max_size=4).map(
    " ".join
)


@given(fillers, fillers, st.sampled_from(["my cat", "@the_owner's cat", "cat of @x"]))
def test_spans_follow_the_masked_text(before, after, phrase):
    row = without_authors(post("a", "train", f"{before} {phrase} {after}", {phrase: ()}))
    [query] = row.queries
    assert row.text[query.start : query.end] == query.text == masked(phrase)
