"""How likely each query is to name something in the picture."""

from collections.abc import Mapping, Sequence
from typing import Any

from groundset.categories import named_category
from groundset.records import Query


def groundability(queries: Sequence[Query], scores: Mapping[str, Any]) -> list[float]:
    """The confidence of the best detection of the category that each query names."""
    best = {found["label"]: found["confidence"] for found in reversed(scores.get("detections") or ())}
    return [best.get(named[0], 0.0) if (named := named_category(query.text)) else 0.0 for query in queries]
