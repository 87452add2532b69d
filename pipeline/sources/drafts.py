"""A post as a record gives it, and the checks that turn it into a `Post`, whatever its source."""

import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from email.utils import parsedate_to_datetime
from uuid import UUID

from msgspec import Struct

from groundset.errors import Rejection
from groundset.records import Post, PostImage

IMAGE_SUFFIXES = "jpe?g|jfif|png|gif|webp|avif|hei[cf]|bmp|tiff?"
IMAGE_NAME = re.compile(rf"(\.|[@=])({IMAGE_SUFFIXES})($|[?#&:])", re.IGNORECASE)

_WRITTEN_AS_FLOAT = re.compile(r"\d+\.0+|\d[.,]\d+e\+?\d+|\de\+\d+", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")
_TRUTH = dict.fromkeys(["true", "yes", "1", "1.0"], True) | dict.fromkeys(["false", "no", "0", "0.0"], False)


class Draft(Struct):
    id: object
    text: str
    images: list[PostImage]  # names not yet told apart into paths and URLs
    language: object = None
    created_at: object = None
    source_url: object = None
    sensitive: object = None


def finish(draft: Draft, origin: str, locate: Callable[[PostImage], PostImage]) -> Post:
    images: dict[str, PostImage] = {}
    for image in draft.images:
        images.setdefault(image.name, image)
    return Post(
        exact_id(draft.id),
        tidy(draft.text) or "",
        tuple(map(locate, images.values())),
        origin,
        tidy(draft.language),
        _iso_date(draft.created_at),
        tidy(draft.source_url),
        _TRUTH.get(str(draft.sensitive).lower()),
    )


def exact_id(value: object) -> str:
    if value is None or value != value or not (text := str(value).strip()):  # NaN is pandas' empty cell
        raise Rejection("bad_id", "the id is empty")
    if isinstance(value, float) or _WRITTEN_AS_FLOAT.fullmatch(text):
        raise Rejection("bad_id", f"the id {text} is a float, which loses digits; export ids as text")
    if type(value) not in (str, int, Decimal, UUID) or not text.isprintable():
        raise Rejection("bad_id", f"the id {value!r:.60} is neither printable text nor a whole number")
    return text


def storable(text: str) -> str:
    """Replaces lone surrogates, such as half an emoji, which UTF-8 and so Arrow cannot hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def tidy(text: object) -> str | None:
    """The same words in the same code points, whichever program saved them. None if there are none."""
    if not isinstance(text, str):
        return None
    return (
        unicodedata.normalize("NFC", storable(text)).replace("\0", " ").replace("\xa0", " ").strip() or None
    )


def _iso_date(value: object) -> str | None:
    """None for a date that could be misread, such as 01/02/2024."""
    if not value:
        return None
    text = str(value).strip()
    try:
        if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
            moment = datetime.fromtimestamp(float(text), UTC)
        elif re.fullmatch(r"\d{12,13}", text):
            moment = datetime.fromtimestamp(int(text) / 1000, UTC)
        elif text[:1].isalpha():
            moment = parsedate_to_datetime(text)
        elif len(text) <= len("YYYY-MM-DD"):
            return date.fromisoformat(text).isoformat()
        else:
            moment = datetime.fromisoformat(text)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat()
    except (ValueError, OverflowError):
        return None
