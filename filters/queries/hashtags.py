"""Splits a hashtag into its words."""

import functools
import itertools

import regex
from instant_segment import Search, Segmenter

VOCABULARY_SIZE = 60_000  # further down, the list holds run-together tags and fragments
CORPUS_SIZE = 1e12  # the segmenter takes counts, and prices an unknown word against their sum
SHORT_WORD_FREQUENCY = 5e-5  # rarer words of two letters are abbreviations that would shred any name

_PIECE = regex.compile(
    r"""
    \p{Lu}+ (?!\p{Ll}{2}) \p{Ll}?                  # NYC, DVDs
    | \p{Lu}? [\p{Ll}\p{M}]+
    | \p{N}+ (?: (?:st|nd|rd|th|s) (?!\p{Ll}) )?   # 4th, 80s
    | [\p{L}\p{M}]+                                # scripts without case
    """,
    regex.VERBOSE,
)


def hashtag_words(tag: str) -> str:
    """`#oldcars`, `#OldCars` and `#old_cars` all give "old cars"."""
    return " ".join(word for piece in _PIECE.findall(tag) for word in _split(piece.lower()))


def _split(letters: str) -> list[str]:
    if not (letters.isascii() and letters.isalpha()):
        return [letters]
    search = Search()
    _segmenter().segment(letters, search)
    return list(search)


@functools.cache
def _segmenter() -> Segmenter:
    import wordfreq

    frequencies = wordfreq.get_frequency_dict("en", "large")
    words = (
        word
        for word in itertools.islice(frequencies, VOCABULARY_SIZE)
        if len(word) > 2
        or word in ("a", "i")
        or (len(word) == 2 and frequencies[word] > SHORT_WORD_FREQUENCY)
    )
    return Segmenter(((word, frequencies[word] * CORPUS_SIZE) for word in words), iter(()))
