"""An annotator corrects a phrase by selecting, in the post, the words that it should have had."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from groundset.annotation.task_data import PushedQuery


def corrected_query(
    selection: Mapping[str, Any], text: str, asked: Mapping[str, PushedQuery]
) -> tuple[str, PushedQuery] | None:
    """The label of the query that the selection overlaps most, and that query reworded."""
    span = _code_point_span(selection, text)
    if span is None or not asked:
        return None
    start, end = span

    def overlap(label: str) -> int:
        return min(end, asked[label].end or 0) - max(start, asked[label].start or 0)

    label = max(asked, key=overlap)
    if overlap(label) <= 0:
        return None
    if span == (asked[label].start, asked[label].end):
        return label, asked[label]
    return label, replace(
        asked[label], text=" ".join(text[start:end].replace("#", " ").split()), start=start, end=end
    )


def _code_point_span(selection: Mapping[str, Any], text: str) -> tuple[int, int] | None:
    """Some versions of the editor count UTF-16 units. The selected words show which were meant."""
    match selection:
        case {"start": int(start), "end": int(end), "text": str(words)}:
            units = text.encode("utf-16-le")
            recounted = [len(units[: 2 * offset].decode("utf-16-le", "ignore")) for offset in (start, end)]
            for first, last in ((start, end), recounted):
                found = text[first:last]
                if words in (found, found.replace("\n", "\\n")) and found.strip("# \n"):
                    return last - len(found.lstrip()), first + len(found.rstrip())
    return None
