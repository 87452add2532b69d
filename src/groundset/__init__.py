"""Turn crawled social-media posts into visual-grounding data."""

from __future__ import annotations

from typing import TYPE_CHECKING

from groundset.telemetry import switch_off_telemetry

if TYPE_CHECKING:
    from groundset.records import Query
    from groundset.training.grounding.grounder import Grounder

__all__ = ["Grounder", "extract_queries"]

switch_off_telemetry()


def extract_queries(text: str) -> list[Query]:
    """The phrases of a post that are worth grounding, in reading order.

    Japanese needs the `ja` extra. A post in a language with no model has none.
    """
    from groundset.filters.queries.extractor import default_extractor

    return default_extractor().extract([text])[0]


def __getattr__(name: str) -> type[Grounder]:
    """Importing torch takes seconds, so `Grounder` is imported when it is first asked for."""
    if name != "Grounder":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from groundset.training.grounding.grounder import Grounder

    return Grounder
