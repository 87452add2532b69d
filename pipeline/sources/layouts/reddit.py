"""Reddit submissions, from the API or from the Pushshift and Arctic Shift dumps."""

from typing import Any
from urllib.parse import urljoin
from xml.sax.saxutils import unescape

from msgspec import Struct, convert

from groundset.errors import Rejection
from groundset.pipeline.sources.drafts import IMAGE_NAME, Draft
from groundset.records import PostImage


class _Source(Struct):
    u: str | None = None
    gif: str | None = None


class _Medium(Struct):
    status: str | None = None
    s: _Source | None = None


class _Item(Struct):
    media_id: str
    caption: str | None = None


class _Gallery(Struct):
    items: list[_Item]


class _Submission(Struct):
    title: str
    id: Any = None
    selftext: str | None = None
    url: str | None = None
    post_hint: str | None = None
    gallery_data: _Gallery | None = None
    media_metadata: dict[str, _Medium | None] | None = None
    crosspost_parent_list: "list[_Submission] | None" = None
    created_utc: Any = None
    permalink: str | None = None
    over_18: bool | None = None


def matches(fields: dict[str, Any]) -> bool:
    return "gallery_data" in fields or ("subreddit" in fields and ("title" in fields or "link_id" in fields))


def parse(fields: dict[str, Any]) -> Draft:
    if "title" not in fields and "link_id" in fields:
        raise Rejection("not_a_post", "a Reddit comment; images are in the dumps of submissions")
    post = convert(fields, _Submission)
    post = post.crosspost_parent_list[0] if post.crosspost_parent_list else post
    body = "" if post.selftext in (None, "[deleted]", "[removed]") else post.selftext
    link = urljoin("https://www.reddit.com", post.permalink) if post.permalink else None
    text = unescape(f"{post.title}\n\n{body}")
    return Draft(post.id, text, _images(post), None, post.created_utc, link, post.over_18)


def _images(post: _Submission) -> list[PostImage]:
    media = post.media_metadata or {}
    if post.gallery_data:  # only this has the gallery's order
        return [_uploaded(item, media.get(item.media_id)) for item in post.gallery_data.items]
    if post.url and (post.post_hint == "image" or IMAGE_NAME.search(post.url)):
        return [PostImage(unescape(post.url))]
    return [_uploaded(_Item(key), medium) for key, medium in media.items() if medium and medium.s]


def _uploaded(item: _Item, medium: _Medium | None) -> PostImage:
    if medium and medium.s and (url := medium.s.u or medium.s.gif):
        return PostImage(unescape(url), alt_text=item.caption and unescape(item.caption))
    status = medium.status if medium else "absent"
    return PostImage(item.media_id, refusal=("missing_media", f"Reddit lists this image as {status}"))
