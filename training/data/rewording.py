"""More to train on: a sample's own phrases, made shorter or joined to what its caption says next."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from groundset.annotated import AnnotatedQuery, AnnotatedSample
from groundset.training.data.absence import is_coco
from groundset.training.data.words import content_words, named_colours

_PLACE = re.compile(
    r"\b(?:(?:on|in|at|to|from|the|far|very|up) )*"
    r"(?:left|right|top(?= left| right)|bottom|middle|center|front|back|upper|lower)(?: ?most)?"
    r"(?: hand| side| corner)*(?: of (?:the )?(?:pic|picture|photo|image|screen))?\b(?! of)"
)
_WEARER = re.compile(
    r"\b(?:man|woman|guy|lady|girl|boy|kid|person|child|player|dude) "
    r"(?:(?:who |that )?is )?(?:in|with|wearing) "
    r"(?P<worn>.*(?:shirt|jacket|coat|sweater|dress|suit|hat|cap|hair|glasses|jeans|pants|shorts|top|hood"
    r"|vest|tie|helmet|stripe).*)"
)
_LINK = re.compile(
    r" (?:(?:is |dressed )?(?:in|with|wearing|holding|carrying|riding)|on|(?:\w+ing) (?:in|on)) "
)
_POSE = re.compile(
    r"(?: is| are)? (sitting|standing|walking|running|jumping|lying|laying|kneeling|crouching|squatting"
    r"|bending|leaning|smiling|laughing|sleeping|swimming|eating|drinking|reading|dancing|pointing"
    r"|swinging|seated)\b"
)


def with_shorter_phrases(sample: AnnotatedSample) -> AnnotatedSample:
    """ "The man in a red shirt on the left" is mostly also "man in red shirt", and in RefCOCO "red shirt"."""
    if not is_coco(sample):
        return sample
    shorter = [
        replace(query, text=text, start=None, end=None)
        for query in sample.queries
        if query.boxes and query.origin != "generated"
        for text in _shorter(query.text.lower())
    ]
    return replace(sample, queries=(*sample.queries, *shorter))


def _shorter(phrase: str) -> Iterator[str]:
    short = " ".join(word for word in _PLACE.sub("", phrase).split() if word not in ("a", "an", "the"))
    if short != phrase and len(content_words(short)) + len(named_colours(short)) >= 2:
        yield short
    if wearer := _WEARER.search(short):
        yield wearer["worn"]


def with_joined_phrases(sample: AnnotatedSample) -> AnnotatedSample:
    """Where a caption has "[a man] in [a red shirt]" or "[a man] sitting", all of that refers to the man."""
    text = sample.text or ""
    spans = sorted(
        (query.start, query.end, query.boxes)
        for query in sample.queries
        if query.boxes and query.start is not None and query.end is not None
    )
    joined = [
        (text[start:end], boxes)
        for (start, gap_start, boxes), (gap_end, end, _) in pairwise(spans)
        if _LINK.fullmatch(text[gap_start:gap_end])
    ]
    joined += [
        (f"{text[start:end]} {pose[1]}", boxes)
        for start, end, boxes in spans
        if (pose := _POSE.match(text, end)) and _begins_sentence(text, start)
    ]
    added = (
        AnnotatedQuery(text=phrase, boxes=boxes, absent=False, origin="generated") for phrase, boxes in joined
    )
    return replace(sample, queries=(*sample.queries, *added))


def _begins_sentence(text: str, start: int) -> bool:
    """In "a man in [a hat] sitting", it is not the hat that sits."""
    return start == 0 or text[start - 1] == "\n"
