"""Model-labelled queries of curated tweets. docs/training-data.md says how they were chosen and labelled."""

import json
from pathlib import Path

from groundset import extract_queries
from groundset.annotated import AnnotatedQuery, AnnotatedSample, StoredImage
from groundset.files import file_sha256
from groundset.images import decode_image
from groundset.training.data.formats.building import imported_query
from groundset.training.data.formats.parsing import json_lines


def labelled_tweets(data: Path) -> list[AnnotatedSample]:
    """Joins the labels, which hold no text and no images, with the posts in `data`."""
    folder = data.absolute() / "tweets"
    posts = {post["id"]: post for _, post in json_lines(folder / "posts.jsonl")}
    lines = Path(__file__).with_suffix(".jsonl").read_text("ascii").splitlines()
    samples = []
    for labels in map(json.loads, lines):
        post = posts[labels["post_id"]]
        path = folder / post["image"]
        width, height = decode_image(path.read_bytes()).size
        samples.append(
            AnnotatedSample(
                sample_id=f"tweets/{post['id']}",
                source="tweets",
                split="test",
                post_id=post["id"],
                text=post["text"],
                queries=_queries(post["text"], labels["queries"]),
                image=StoredImage(None, str(path)),
                width=width,
                height=height,
                image_sha256=file_sha256(path),
            )
        )
    return samples


def _queries(text: str, labels: list[dict]) -> tuple[AnnotatedQuery, ...]:
    """A span is worded as extraction words it, with a hashtag split into words."""
    wordings = {(query.start, query.end): query.text for query in extract_queries(text)}
    queries = []
    for label in labels:
        start, end = label["start"], label["end"]
        wording = wordings.get((start, end), text[start:end])
        queries.append(imported_query(wording, map(tuple, label["boxes"]), start=start, end=end))
    return tuple(queries)
