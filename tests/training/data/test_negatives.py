from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from groundset.annotated import read_annotated
from groundset.cli.main import main
from groundset.errors import GroundsetError
from groundset.training.data.negatives import mix
from tests.training.data.builders import load, query, sample

BOX = (10, 10, 90, 90)


def showing(number, category, *texts, also=(), **fields):
    queries = (query(text, BOX, category=category) for text in texts)
    return sample(number, *queries, objects=[(label, BOX) for label in (category, *also)], **fields)


def negatives(samples):
    return {(one.image_id, query.text) for one in samples for query in one.queries if query.absent}


def over_seeds(samples, kind):
    return set().union(*(negatives(mix(samples, kind, seed)) for seed in range(12)))


@given(
    st.lists(
        st.tuples(st.sampled_from(["dog", "cat", "bus"]), st.sampled_from(["train", "val"])), max_size=12
    ),
    st.sampled_from(["checked", "random"]),
    st.integers(0, 9),
)
def test_negatives_stay_in_their_split_whatever_the_order(rows, kind, seed):
    samples = [showing(n, name, f"{split} {name} {n}", split=split) for n, (name, split) in enumerate(rows)]
    mixed = mix(samples, kind, seed)
    for before, after in zip(samples, mixed, strict=True):
        assert after.queries[:1] == before.queries
        for added in after.queries[1:]:
            assert added.absent and added.origin == "generated" and added.text.startswith(after.split)
            assert kind == "random" or added.category != before.queries[0].category
    assert mix(samples[::-1], kind, seed) == mixed[::-1]
    assert mix(mixed, kind, seed + 1) == mixed


def test_a_phrase_that_fits_anything_is_no_checked_negative():
    samples = [showing(1, "dog", "the left one", "a dog"), showing(2, "cat", "darkest", "big white thing")]
    assert over_seeds(samples, "checked") == {("coco/2", "a dog")}


def test_test_a_borrows_from_test_b():
    samples = [showing(1, "person", "man", "guy", split="testA"), showing(2, "bus", "a bus", split="testB")]
    assert negatives(mix(samples)) == {("coco/1", "a bus")}


def test_flickr_negatives_are_of_a_type_that_no_caption_has():
    def photo(number, **types):
        queries = (query(text, BOX, category=kind) for kind, text in types.items())
        return sample(number, *queries, public="flickr", objects=[(kind, BOX) for kind in types])

    samples = [
        photo(1, people="a boy", scene="grass"),
        photo(2, animals="a poodle"),
        photo(3, clothing="a hat"),
    ]
    assert over_seeds(samples, "checked") == {
        ("flickr/1", "a poodle"),
        ("flickr/3", "a poodle"),
        ("flickr/2", "a boy"),
        ("flickr/2", "a hat"),
    }


def test_posts_are_checked_against_their_detections_and_text():
    def post(number, phrase, **fields):
        return sample(number, query(phrase, BOX), public="post", **fields)

    samples = [
        post(1, "my dog"),
        post(2, "Rex", objects=[("dog", BOX)]),
        post(3, "us", text="dogs!"),
        post(4, "tea"),
    ]
    assert over_seeds(samples, "checked") == {("post/4", "my dog")}


def test_a_hard_negative_names_a_missing_companion():
    samples = [
        showing(1, "person", "man with an umbrella", "man with no umbrella", also=["umbrella"]),
        showing(2, "person", "woman"),
        showing(3, "person", "child", also=["umbrella"]),
        showing(4, "dog", "dog"),
    ]
    assert over_seeds(samples, "hard") == {("coco/2", "man with an umbrella")}


def test_a_hard_negative_names_a_missing_colour():
    colours = {"red bus": "red", "left bus": "blue", "right bus": "darkred", "old bus": "gray"}
    samples = [
        showing(number, "bus", text, image=Image.new("RGB", (100, 100), colour))
        for number, (text, colour) in enumerate(colours.items())
    ]
    assert over_seeds(samples, "hard") == {("coco/1", "red bus")}


def test_coco_cannot_be_checked_without_its_instances():
    samples = [sample(number, query(f"dog {number}", BOX, category="dog")) for number in (1, 2)]
    with pytest.raises(GroundsetError, match="--instances"):
        mix(samples)
    assert len(negatives(mix(samples, "random"))) == 1


@pytest.mark.parametrize("kind", ["checked", "random", "hard"])
def test_real_splits_get_one_negative_for_two_positives(real_refcoco, kind):
    mixed = mix([one for one in real_refcoco if one.source == "refcoco+"], kind)
    counts = Counter(one.split for one in mixed for query in one.queries if query.absent)
    assert counts == {"val": 579 // 2, "testA": 330 // 2, "testB": 310 // 2}
    present = {
        query.category in {found.label for found in one.detections}
        for one in mixed
        for query in one.queries
        if query.absent
    }
    assert present == {"checked": {False}, "random": {False, True}, "hard": {True}}[kind]


def test_the_command_writes_shards_that_stand_alone(refcoco, tmp_path, capsys):
    for _ in range(2):
        assert main(["mix", str(refcoco), "--output", str(tmp_path / "mix")]) == 0
    assert "refcoco+ train: 2 queries with boxes" in capsys.readouterr().out
    assert all(one.image.bytes and "/" not in one.image.path for one in read_annotated(tmp_path / "mix"))
    assert [one.queries for one in load(tmp_path / "mix")] == [one.queries for one in load(refcoco)]


def test_the_command_replaces_neither_its_input_nor_anything_else(refcoco, tmp_path):
    output = str(tmp_path / "mix")
    assert main(["mix", str(refcoco), "--output", str(tmp_path / "images")]) == 1
    assert main(["mix", str(refcoco), "--output", output]) == 0
    assert main(["mix", output, "--output", output]) == 1
