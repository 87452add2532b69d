"""How many of SMD4FVG's answerable expressions the queries recover."""

import json
import re
from pathlib import Path

from groundset.filters.queries.extractor import default_extractor


def measure(data: Path) -> dict[str, object]:
    with (data / "smd4fvg" / "refs_social.jsonl").open(encoding="utf-8") as lines:
        posts = [json.loads(line) for line in lines]
    by_split = {
        split: _recall([post for post in posts if post["split"] == split]) for split in ("train", "val")
    }
    return {**_recall(posts), **by_split}


def _recall(posts: list[dict]) -> dict[str, float]:
    queries = default_extractor().extract([post["text"] for post in posts])
    last_word, exact = [], []
    for post, found in zip(posts, queries, strict=True):
        spans = [_words(post["text"][query.start : query.end]) for query in found]
        for reference in (ref for entity in post["entities"] for ref in entity["refs"] if ref["answerable"]):
            expression = _words(reference["ref_row"])
            last_word.append(any(span[-1:] == expression[-1:] for span in spans))
            exact.append(expression in spans)
    return {
        "expressions": len(exact),
        "recall": round(sum(last_word) / len(exact), 4),
        "exact_span_recall": round(sum(exact) / len(exact), 4),
        "queries_per_post": round(sum(map(len, queries)) / len(posts), 2),
    }


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())
