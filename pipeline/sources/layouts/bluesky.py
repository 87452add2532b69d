"""Bluesky post views, and the events of Jetstream."""

from typing import Any

from msgspec import Struct, ValidationError, convert, field

from groundset.errors import Rejection
from groundset.pipeline.sources.drafts import Draft
from groundset.records import PostImage

_POST = "app.bsky.feed.post"
_SENSITIVE_LABELS = {"porn", "sexual", "nudity", "graphic-media", "gore"}
_HIDING_LABELS = {
    "!no-unauthenticated": "the author asks to be shown only to signed-in users",
    "!hide": "moderators have hidden the post or its author",
}


class _Link(Struct):
    cid: str = field(name="$link")


class _Blob(Struct):
    ref: _Link | None = None
    cid: str | None = None  # in the network's earliest records


class _Image(Struct):
    alt: str | None = None
    fullsize: str | None = None  # in a view
    image: _Blob | None = None  # in a record


class _Embed(Struct):
    images: list[_Image] | None = None
    items: list[_Image] | None = None  # of a gallery
    media: "_Embed | None" = None  # a quoting post's own


class _Label(Struct):
    val: str
    neg: bool | None = None


class _SelfLabels(Struct):
    values: list[_Label] = []


class _Record(Struct, rename="camel"):
    text: str = ""
    embed: Any = None  # as the author's client wrote it, at times malformed; a view's is the service's own
    labels: _SelfLabels | None = None
    langs: list[str] | None = None
    created_at: Any = None


class _Author(Struct):
    labels: list[_Label] | None = None


class _View(Struct):
    uri: str
    record: _Record
    author: _Author | None = None
    embed: _Embed | None = None
    labels: list[_Label] | None = None


def matches(fields: dict[str, Any]) -> bool:
    uri = fields.get("uri")
    is_view = (
        isinstance(uri, str) and uri.startswith("at://") and ("record" in fields or "text" not in fields)
    )
    return is_view or ("did" in fields and "kind" in fields)


def parse(fields: dict[str, Any]) -> Draft:
    view = convert(fields if "uri" in fields else _event_as_view(fields), _View)
    record = view.record
    embed = view.embed or _own_embed(record)
    author, _, key = view.uri.removeprefix("at://").partition(f"/{_POST}/")
    labels = [*(view.labels or []), *(record.labels.values if record.labels else [])]
    images = _images(embed, author)
    for label in (*labels, *((view.author and view.author.labels) or ())):
        if label.val in _HIDING_LABELS and not label.neg and images:
            raise Rejection("opted_out", _HIDING_LABELS[label.val])
    return Draft(
        view.uri,
        record.text,
        images,
        record.langs[0] if record.langs else None,
        record.created_at,
        f"https://bsky.app/profile/{author}/post/{key}",
        any(label.val in _SENSITIVE_LABELS and not label.neg for label in labels),
    )


def _event_as_view(event: dict[str, Any]) -> dict[str, Any]:
    match event.get("commit"):
        case {"collection": collection, "rkey": key, "record": dict(record)} if collection == _POST:
            return {"uri": f"at://{event['did']}/{_POST}/{key}", "record": record}
        case {"collection": collection, "operation": operation}:
            raise Rejection("not_a_post", f"a Jetstream event: {operation} {collection}")
    raise Rejection("not_a_post", f"a Jetstream event: {event['kind']}")


def _own_embed(record: _Record) -> _Embed:
    try:
        return convert(record.embed or {}, _Embed)
    except ValidationError:  # Bluesky shows such a post without its embed
        return _Embed()


def _images(embed: _Embed, author: str) -> list[PostImage]:
    embed = embed.media or embed
    return [
        PostImage(url, alt_text=i.alt) for i in embed.images or embed.items or [] if (url := _url(i, author))
    ]


def _url(image: _Image, author: str) -> str | None:
    if image.image is None:
        return image.fullsize
    cid = image.image.ref.cid if image.image.ref else image.image.cid
    return f"https://cdn.bsky.app/img/feed_fullsize/plain/{author}/{cid}@jpeg" if cid else None
