"""The second stage: thresholds turn a row's stored scores into its decision."""

from typing import Any

from groundset.filters.cascade import image_rules
from groundset.filters.gate import Rule
from groundset.filters.options import GateOptions
from groundset.pipeline.job import digest
from groundset.pipeline.rows import Row


def rules_in_order(options: GateOptions) -> list[Rule]:
    return [
        Rule("no_query", "query_count", "min_queries", options.min_queries, is_minimum=True),
        *image_rules(options),
    ]


def decide(row: Row, rules: list[Rule]) -> dict[str, Any]:
    """The row's line in the decisions."""
    scores = {"query_count": None if row.queries is None else len(row.queries), **row.scores}
    decision = {
        "post_id": row.post_id,
        "image_index": row.image_index,
        "origin": row.origin,
        "image_name": row.image and row.image.name,
        "kept": False,
        **scores,
    }
    if row.failure:
        return decision | {"reason": row.failure.reason, "detail": row.failure.detail}
    for rule in rules:
        if not rule.passes(scores[rule.score]):
            return decision | {"reason": rule.reason, "detail": rule.explain(scores[rule.score])}
    assert row.post
    # Ids repeat between crawls and hold any character, so the sample's id comes from its content.
    sample_id = digest(row.post_id, row.post.text, row.image_index, scores["image_sha256"]).hex()[:24]
    return decision | {"kept": True, "reason": None, "sample_id": sample_id}
