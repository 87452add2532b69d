import json

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundset.annotated import read_annotated
from groundset.annotation.pulling.merging import compare_pairs, merge_votes
from groundset.annotation.pulling.votes import Vote
from groundset.annotation.task_data import PushedQuery
from tests.annotation.builders import (
    Denier,
    annotation,
    answers,
    detection,
    exported,
    problems,
    rectangle,
    rewording,
    sample,
    submit,
    ticks,
    write_run,
)

DOG, SOFA = "my dog", "the old sofa"


@pytest.fixture
def dataset(tmp_path):
    return tmp_path / "annotated"


@pytest.fixture
def labelled(pull_file, dataset, tmp_path):
    """The queries that a sample has after a pull of the given annotations."""

    def run(*annotations, row=None, **fields):
        row = row or sample("1")
        pull_file([exported(row, *annotations, **fields)], write_run(tmp_path, [row]))
        return answers(dataset).get("1", {})

    return run


def test_unanswered_is_never_absent(labelled, dataset):
    queries = labelled(annotation(rectangle("q0")))
    assert list(queries) == [DOG] and queries[DOG].boxes == ((32, 24, 160, 144),)
    assert problems(dataset) == [("unanswered", SOFA)]


def test_a_contradiction_is_listed_and_left_out(labelled, dataset):
    assert list(labelled(annotation(rectangle("q0"), ticks("q0", "q1")))) == [SOFA]
    assert problems(dataset) == [("contradiction", DOG)]


def test_skips_and_drafts_are_listed_and_left_out(labelled, dataset):
    assert not labelled(annotation(rectangle("q0"), was_cancelled=True), drafts=[{"result": [ticks("q1")]}])
    assert problems(dataset) == [("skipped", None), ("draft", None)]


def test_boxes_are_clipped_and_one_outside_the_image_answers_nothing(labelled, dataset):
    queries = labelled(annotation(rectangle("q0", -10, 50, 200, 100), rectangle("q1", 120), rectangle("q7")))
    assert list(queries) == [DOG] and queries[DOG].boxes == ((0, 120, 320, 240),)
    assert problems(dataset) == [("empty_box", SOFA), ("unknown_label", "q7"), ("unanswered", SOFA)]


@pytest.mark.parametrize(
    ("origins", "expected"),
    [
        (["prediction", "prediction"], "accepted"),
        (["prediction", "prediction-changed"], "corrected"),
        (["prediction"], "corrected"),
        (["prediction", "prediction", "manual"], "corrected"),
        ([], "corrected"),
    ],
)
def test_the_fate_of_a_proposal_is_recorded(origins, expected, labelled):
    row = sample(
        "1", "dogs", ["dogs"], detections=[detection("dog", (0, 0, 9, 9)), detection("dog", (9, 9, 30, 30))]
    )
    regions = [rectangle("q0", x=at, origin=origin) for at, origin in enumerate(origins)] or [ticks("q0")]
    assert labelled(annotation(*regions), row=row)["dogs"].origin == expected


def test_a_proposed_absence_can_be_accepted(labelled):
    queries = labelled(annotation(ticks("q0"), rectangle("q1")), proposer=Denier())
    assert (queries[DOG].origin, queries[SOFA].origin) == ("accepted", "corrected")


@pytest.mark.parametrize("offsets", [(5, 8), (6, 9)], ids=["code points", "UTF-16"])
def test_a_span_after_an_emoji_is_stored_in_code_points(offsets, labelled):
    row = sample("1", "🐶 my dog", ["my dog"])
    query = labelled(annotation(rectangle("q0"), rewording(*offsets, "dog")), row=row)["dog"]
    assert (query.start, query.end) == (5, 8)


def test_fused_phrases_can_be_cut_down(labelled, dataset):
    row = sample("1", "At the beach dogs chase them", ["the beach dogs"])
    regions = rectangle("q0"), rewording(13, 17, "dogs"), rewording(24, 28, "them"), rewording(3, 6, "cat")
    assert list(labelled(annotation(*regions), row=row)) == ["dogs"]
    assert problems(dataset) == [("stray_correction", "them"), ("stray_correction", "cat")]


def test_annotators_are_merged_by_majority(labelled, dataset):
    queries = labelled(
        annotation(rectangle("q0", x=10), ticks("q1"), by=1, lead_time=2),
        annotation(rectangle("q0", x=15), ticks("q1"), by={"id": 2}, lead_time=4),
        annotation(rectangle("q0", x=60), rectangle("q1"), by=3, lead_time=9),
    )
    assert queries[DOG].boxes == ((40, 24, 168, 144),) and queries[SOFA].absent
    assert (queries[DOG].annotators, queries[DOG].agreement) == (3, pytest.approx(1 / 3))
    report = json.loads((dataset / "pull.json").read_text())
    means = [
        report[name]["mean"] for name in ("agreement", "same_presence", "matched_iou", "seconds_per_task")
    ]
    assert means == pytest.approx([2 / 6, 4 / 6, 35 / 45, 5])


def test_a_tie_is_listed_and_left_out(labelled, dataset):
    assert not labelled(
        annotation(rectangle("q0"), ticks("q1")), annotation(rectangle("q0", x=60), rectangle("q1"), by=2)
    )
    assert problems(dataset) == [("disagreement", DOG), ("disagreement", SOFA)]


def test_one_annotator_has_one_vote(labelled):
    later, earlier = (
        annotation(ticks("q0"), updated_at="2026-02"),
        annotation(rectangle("q0"), updated_at="2026-01"),
    )
    assert labelled(later, earlier)[DOG].absent


def test_a_second_task_with_other_queries_is_not_mixed_in(pull_file, dataset, tmp_path):
    reordered = sample("1", phrases=[SOFA, DOG], detections=[detection("couch", (0, 0, 9, 9))])
    tasks = [
        exported(sample("1"), annotation(ticks("q0", "q1"))),
        exported(reordered, annotation(rectangle("q0"), by=2), id=2),
    ]
    pull_file(tasks, write_run(tmp_path, [sample("1")]))
    assert [query.absent for query in answers(dataset)["1"].values()] == [True, True]
    assert problems(dataset) == [("conflicting_task", None)]


corners = st.tuples(st.integers(0, 30), st.integers(0, 30))
votes = st.lists(corners, max_size=3).map(
    lambda found: Vote(PushedQuery("it"), tuple((x, y, x + 40, y + 40) for x, y in found), "drawn")
)


@given(st.lists(votes, min_size=1, max_size=4), st.randoms())
def test_merging_ignores_the_order_of_annotators(cast, random):
    assert merge_votes(cast, []) == merge_votes(random.sample(cast, len(cast)), [])


@given(votes, st.integers(2, 4))
def test_unanimous_annotators_keep_their_answer(vote, count):
    merged = merge_votes([vote] * count, compare_pairs([vote] * count))
    assert (sorted(merged.boxes), merged.agreement) == (sorted(vote.boxes), 1)


def test_only_the_same_task_or_new_answers_replace_earlier_labels(labelled, pull_file, dataset, tmp_path):
    labelled(annotation(ticks("q0")))
    pull_file([exported(sample("2"), annotation(ticks("q0")), id=2)], tmp_path)
    assert set(answers(dataset)) == {"1", "2"}
    assert labelled(created_at="after the project was made again")[DOG].absent
    assert not labelled()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"id": 1, "data": {"image": "a"}, "annotations": []}, {"id"', "after task 1"),
        ('[{"id": 1, "image": "a", "label": []}]', "JSON-MIN"),
        ('{"images": []}', "no list of tasks"),
        ("id,image", "not one JSON list"),
    ],
)
def test_a_bad_export_file_changes_nothing(content, cause, labelled, groundset, dataset, tmp_path):
    before = labelled(annotation(ticks("q0")))
    (tmp_path / "bad.json").write_text(content)
    printed = groundset("pull", tmp_path, "--file", tmp_path / "bad.json", status=1)
    assert "bad.json" in printed and cause in printed
    assert answers(dataset)["1"] == before


def test_a_live_project_and_its_export_give_the_same_labels(
    studio, project, title, groundset, pull_file, dataset, tmp_path
):
    rows = [sample(str(number), language="en") for number in range(4)]
    groundset("push", write_run(tmp_path, rows), "--studio-project", title)
    answered, skipped, drafted, _ = project().tasks()
    submit(studio, answered, rectangle("q0"), ticks("q1"))
    submit(studio, skipped, was_cancelled=True)
    studio.request("POST", f"tasks/{drafted['id']}/drafts", body={"result": [ticks("q0")]})

    assert "Read 4 tasks, 3 of them not labelled" in groundset("pull", tmp_path)
    export = studio.request("GET", f"projects/{project().id}/export", params={"download_all_tasks": True})
    pull_file(export, tmp_path, "--output", tmp_path / "other")

    [row] = read_annotated(dataset)
    assert [row] == list(read_annotated(tmp_path / "other"))
    assert (row.image.bytes, row.language, row.seconds) == (rows[0]["image"]["bytes"], "en", 3)
    assert problems(dataset) == problems(tmp_path / "other") == [("skipped", None), ("draft", None)]


def test_an_invited_annotators_work_is_pulled_too(studio, project, title, groundset, dataset, tmp_path):
    run = write_run(tmp_path, [sample("1"), sample("2")])
    groundset("push", run, "--studio-project", title, "--studio-annotators", 2)
    shared, drafted = project().tasks()
    submit(studio, shared, rectangle("q0", x=10), ticks("q1"))
    with httpx.Client(base_url=studio.url, trust_env=False) as guest:
        invitation = f"/user/signup/?token={studio.request('GET', 'invite')['token']}"
        guest.get(invitation)
        form = {"email": "guest@example.com", "password": "a long password 1", "how_find_us": "Other"}
        guest.post(invitation, data=form | {"csrfmiddlewaretoken": guest.cookies["csrftoken"]})
        work = {"result": [rectangle("q0", x=15), ticks("q1")]}
        guest.post(f"/api/tasks/{shared['id']}/annotations/", json=work).raise_for_status()
        guest.post(f"/api/tasks/{drafted['id']}/drafts", json=work).raise_for_status()

    assert "100% over 2 pairs" in groundset("pull", run)
    dog = answers(dataset)["1"][DOG]
    assert (dog.annotators, dog.boxes) == (2, ((40, 24, 168, 144),))
    assert problems(dataset) == [("draft", None)]


def test_labels_outlive_a_rerun_that_drops_their_sample(studio, project, title, groundset, dataset, tmp_path):
    dropped = sample("1")
    groundset("push", write_run(tmp_path, [dropped]), "--studio-project", title)
    submit(studio, *project().tasks(), ticks("q0", "q1"))
    write_run(tmp_path, [sample("2")])
    assert "1 not_in_run" in groundset("pull", tmp_path)
    assert [row.image.bytes for row in read_annotated(dataset)] == [dropped["image"]["bytes"]]
