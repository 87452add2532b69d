"""Finds an English post's queries: its noun phrases and its hashtags."""

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import spacy
from spacy.tokens import Span, Token

from groundset.categories import COCO_SYNSETS
from groundset.errors import GroundsetError
from groundset.filters.queries.cleaning import Passage, passages, with_hashtags
from groundset.filters.queries.hashtags import HASHTAG, worded
from groundset.records import Query

_NAME_ENTITIES = {"PERSON", "ORG", "GPE", "LOC"}
_EVERYDAY_NOUNS = {name.split()[-1] + ending for name in COCO_SYNSETS for ending in ("", "s")}
# A hashtag is a query already, and these words before it would only ask the same question again.
_ADD_NOTHING = {"a", "an", "the", "this", "that", "these", "those", "some", "my", "our", "your", "their"}


class EnglishParser:
    def __init__(self, model: Path) -> None:
        self._lock = threading.Lock()
        try:
            self._nlp = spacy.load(model, exclude=["lemmatizer", "senter"])
        except (OSError, ValueError) as error:
            raise GroundsetError(f"{model} is not a spaCy pipeline: {error}") from None

    def extract(self, posts: Sequence[str]) -> list[list[Query]]:
        """Each post's queries in reading order. A phrase that a post repeats is given once."""
        phrases: list[list[Query]] = [[] for _ in posts]
        prose = [
            (passage.text, (index, passage)) for index, post in enumerate(posts) for passage in passages(post)
        ]
        with self._lock, self._nlp.memory_zone():  # or the vocabulary grows with every new word of a crawl
            for parsed, (index, passage) in self._nlp.pipe(prose, as_tuples=True, batch_size=64):
                for chunk in parsed.noun_chunks:
                    phrases[index] += _phrase(chunk, passage, posts[index])
        return [with_hashtags(post, found) for post, found in zip(posts, phrases, strict=True)]


def _phrase(chunk: Span, passage: Passage, post: str) -> Iterator[Query]:
    """The chunk as a query, cut back to the unbroken words around its head. Nothing for a pronoun or name."""
    head = chunk.root
    if head.pos_ == "PRON" or _is_name(head) or _is_bare_time(chunk) or sum(map(str.isalpha, head.text)) < 2:
        return
    first = chunk.start
    for token in chunk:
        if None in passage.spans[max(token.idx - (token.i > first), 0) : token.idx]:
            first = token.i
        if None in passage.spans[token.idx : token.idx + len(token)]:
            first = token.i + 1
    words = chunk.doc[first : chunk.end]
    while words and (words[0].is_punct or words[0].tag_ == "POS"):
        words = words[1:]
    if not words or words.start > head.i:
        return
    opening, closing = passage.spans[words.start_char], passage.spans[words.end_char - 1]
    assert opening and closing
    start, end = opening[0], closing[1]
    if post[start:end].count('"') % 2 and post[end : end + 1] == '"':
        end += 1
    *before, last = post[start:end].lower().split()
    if not (HASHTAG.fullmatch(last) and all(word in _ADD_NOTHING for word in before)):
        yield Query(worded(post[start:end]), start, end)


def _is_bare_time(chunk: Span) -> bool:
    """Such as "12 years" or "last week", which no picture shows. "A frosty day" it may."""
    described = any(token.pos_ == "ADJ" and not (token.is_stop or token.like_num) for token in chunk)
    return chunk.root.ent_type_ in ("DATE", "TIME") and not described


def _is_name(head: Token) -> bool:
    if head.pos_ != "PROPN":
        return False
    # The tagger also calls unfamiliar or capitalised common nouns proper.
    if head.lower_ in _EVERYDAY_NOUNS:
        return head.ent_type_ == "PERSON" and not head.is_lower
    return not head.is_lower or head.ent_type_ in _NAME_ENTITIES
