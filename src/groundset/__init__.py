"""Turn crawled social-media posts into visual-grounding data."""

from __future__ import annotations

from typing import TYPE_CHECKING

from groundset.telemetry import switch_off_telemetry

if TYPE_CHECKING:
    from groundset.records import Query

__all__ = ["extract_queries"]

switch_off_telemetry()


def extract_queries(text: str) -> list[Query]:
    """The phrases of a post that are worth grounding, in reading order."""
    from groundset.filters.queries.extractor import default_extractor

    return default_extractor().extract([text])[0]
