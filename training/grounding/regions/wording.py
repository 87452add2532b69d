"""The texts that a phrase is read as: itself, and then each of its words."""

import re
from collections.abc import Sequence

import numpy as np

MAX_WORDS = 15
_WORD = re.compile(r"\w+")


def texts_of(phrase: str) -> list[str]:
    return [phrase.lower(), *_WORD.findall(phrase.lower())[:MAX_WORDS]]


def spans_of(phrase: str) -> list[tuple[int, int]]:
    """Where each of those texts is in the phrase. The first is no word, so its span is empty."""
    return [(0, 0), *(word.span() for word in _WORD.finditer(phrase))][: 1 + MAX_WORDS]


def numbered_texts(phrases: Sequence[Sequence[str]]) -> tuple[list[list[str]], np.ndarray]:
    """Each image's distinct texts, and a row for each phrase with its texts' places among them, then -1."""
    places = np.full((sum(map(len, phrases)), 1 + MAX_WORDS), -1)
    rows, distinct = iter(places), []
    for group in phrases:
        numbers: dict[str, int] = {}
        for texts in map(texts_of, group):
            next(rows)[: len(texts)] = [numbers.setdefault(text, len(numbers)) for text in texts]
        distinct.append(list(numbers))
    return distinct, places
