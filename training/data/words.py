"""Just enough English to compare phrases."""

import re
from itertools import pairwise

from groundset.categories import named_category
from groundset.training.data.colours import COLOURS

_LINK = re.compile(r"\b(?:with|on|in|at|by|near|next to|behind|beside|under|above|of|\w{3,}ing)\b")
_NEGATIONS = frozenset(["no", "not", "non", "without", "isn", "isnt", "aren", "t"])
# A phrase of these words alone, such as "the big one on the left", fits something in any picture.
_VAGUE_WORDS = """
    a an the this that these those it its his her their some any other another one ones two three four both
    all and or but of on in at to from with by for is are us me you we can see only just very most more left
    right top bottom middle center centre front back rear side corner edge end far near upper lower up down
    behind above below under next between leftmost rightmost closest closer nearest nearer farthest furthest
    farther further close foreground background first second third last 1st 2nd 3rd row area big bigger
    biggest large larger largest small smaller smallest little tall taller tallest short shorter shortest
    long dark darker darkest light lighter lightest bright grey colored color full whole half part partial
    partially partly piece visible hidden blurry cut off showing shown facing camera picture pic image photo
    screen thing things object objects item items something stuff
"""
_VAGUE = {*_VAGUE_WORDS.split(), *COLOURS, *_NEGATIONS}


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def content_words(text: str) -> list[str]:
    """The words that say what a thing is, cut so that singular and plural mostly match."""
    return [re.sub(r"(ie|e)?s$|[ey]$", "", word) for word in words(text) if word not in _VAGUE]


def complement(text: str) -> str:
    """What follows the first linking word: "a red kite" in "boy holding a red kite"."""
    return "".join(_LINK.split(text.casefold(), maxsplit=1)[1:])


def is_negated(text: str) -> bool:
    return not _NEGATIONS.isdisjoint(words(text))


def named_colours(text: str) -> set[str]:
    return COLOURS.keys() & words(text.casefold().replace("grey", "gray"))


def named_categories(text: str) -> set[str]:
    """The COCO categories that the text mentions."""
    pairs = map(" ".join, pairwise(["", *words(text)]))
    return {named[0] for pair in pairs if (named := named_category(pair))}
