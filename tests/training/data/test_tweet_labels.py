import json
from pathlib import Path

from benchmarks import tweet_labels
from groundset.images import decode_image
from groundset.training.data.formats.parsing import json_lines
from groundset.training.data.locating import fits

LABELS = [
    json.loads(line) for line in Path(tweet_labels.__file__).with_suffix(".jsonl").read_text().splitlines()
]


def test_the_labels_hold_nothing_of_the_posts():
    assert {key for post in LABELS for key in post} == {"post_id", "queries"}
    assert {key for post in LABELS for query in post["queries"] for key in query} == {"start", "end", "boxes"}


def test_the_spans_and_boxes_lie_in_their_posts(shared):
    folder = shared / "data" / "tweets"
    posts = {post["id"]: post for _, post in json_lines(folder / "posts.jsonl")}
    for labels in LABELS:
        post = posts[labels["post_id"]]
        size = decode_image((folder / post["image"]).read_bytes()).size
        for query in labels["queries"]:
            assert 0 <= query["start"] < query["end"] <= len(post["text"])
            assert all(fits(box, *size) for box in query["boxes"])
