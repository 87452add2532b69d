import msgspec
import pytest

from groundset.annotation.proposers import DetectionProposer, Sample
from groundset.categories import named_category
from tests.annotation.builders import Denier, detection, exported, sample


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        ("My Dog", ("dog", False)),
        ("two puppies", ("dog", True)),
        ("a hot dog", ("hot dog", False)),
        ("teddy bears", ("teddy bear", True)),
        ("the buses", ("bus", True)),
        ("women", ("person", True)),
        ("the dog park", None),
        ("carpet", None),
        ("🎈", None),
    ],
)
def test_a_phrase_names_the_category_that_it_ends_in(phrase, expected):
    assert named_category(phrase) == expected


def test_a_singular_gets_the_best_box_and_a_plural_all():
    found = [detection("dog", (0, 0, 9, 9)), detection("dog", (9, 9, 20, 20), 0.5)]
    row = sample("1", "a dog, dogs, a cat", ["a dog", "dogs", "a cat"], detections=found)
    one, several, missed = DetectionProposer().propose(msgspec.convert(row, Sample))
    assert (one.boxes, len(several.boxes), missed) == (((0, 0, 9, 9),), 2, None)


def test_likely_queries_come_first():
    phrases = ["#love", "the mood", "a cat", "#dog"]
    row = sample("1", " ".join(phrases), phrases, detections=[detection("dog", (0, 0, 9, 9))])
    assert [shown["value"] for shown in exported(row)["data"]["phrases"]] == [
        "dog",
        "a cat",
        "the mood",
        "love",
    ]


def test_a_runs_own_ranking_is_kept():
    row = sample(
        "1", "the mood of a cat #kitchen", ["#kitchen", "a cat", "the mood"], query_scores=[0.3, 0.2, 0.1]
    )
    assert [shown["value"] for shown in exported(row)["data"]["phrases"]] == ["kitchen", "a cat", "the mood"]


def test_no_absence_is_pre_filled_out_of_sight():
    tags = [f"#tag{number:02d}" for number in range(12)]
    task = exported(sample("1", " ".join(tags), tags), proposer=Denier())
    assert [query.get("proposed") for query in task["data"]["groundset"]["queries"].values()] == [0] * 10 + [
        None
    ] * 2
