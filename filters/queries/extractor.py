"""Finds a post's language, and its queries by that language's model."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from groundset.errors import GroundsetError
from groundset.filters.lazy import Lazy
from groundset.filters.options import GateOptions
from groundset.records import Query
from groundset.store.catalog import Weights, locate

if TYPE_CHECKING:
    from groundset.filters.queries.english import EnglishParser

MAX_TEXT_LENGTH = 100_000
QUERIES_VERSION = 1  # raise it when a change to the code changes a language or a query


class TextReading(Struct, frozen=True):
    language: str | None  # None if the text is too short to tell, or nobody asked
    queries: list[Query] | None  # in reading order; None if there is no model for the language

    def explain(self) -> str:
        """Why `queries` is None."""
        if self.language == "ja":
            return "the language is ja, which needs: pip install 'groundset[ja]'"
        return f"the language is {self.language}, for which there is no model"


class _HasSpacyModel(Protocol):
    @property
    def spacy_model(self) -> Weights: ...


class QueryExtractor:
    """Cheap to build, as each model loads when it is first needed. Any thread may use it."""

    def __init__(self, options: GateOptions, models: _HasSpacyModel) -> None:
        weights = models.spacy_model
        self._english = Lazy(weights.name, lambda: _load_english(weights))
        described = repr((QUERIES_VERSION, weights.sha256, options.check_language))
        self.fingerprint = hashlib.sha256(described.encode()).digest()

    def read(self, posts: Sequence[tuple[str, str | None]]) -> list[TextReading]:
        """Each post is its text and its platform's language tag."""
        if any(len(text) > MAX_TEXT_LENGTH for text, _ in posts):
            raise GroundsetError(f"A post's text can have at most {MAX_TEXT_LENGTH:,} characters.")
        found = self._english().extract([text for text, _ in posts]) if posts else []
        return [TextReading(None, queries) for queries in found]

    def extract(self, texts: Sequence[str]) -> list[list[Query]]:
        return [reading.queries or [] for reading in self.read([(text, None) for text in texts])]


class _DefaultModels:
    @property
    def spacy_model(self) -> Weights:
        return locate("en_core_web_sm")


@functools.cache
def default_extractor() -> QueryExtractor:
    return QueryExtractor(GateOptions(), _DefaultModels())


def _load_english(weights: Weights) -> EnglishParser:
    from groundset.filters.queries.english import EnglishParser

    return EnglishParser(weights.path)
