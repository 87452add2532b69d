"""Posts of the X API v2: pages with `includes`, and posts that twarc has flattened."""

import re
from collections.abc import Iterator
from typing import Any
from xml.sax.saxutils import unescape

from msgspec import Struct, convert

from groundset.errors import Rejection
from groundset.pipeline.sources.drafts import Draft
from groundset.pipeline.sources.layouts.x_v1 import link
from groundset.records import PostImage

_PHOTO_KEY_PREFIX = "3_"
_RETWEET = ("retweeted", "reposted")
_OLDER_NAMES = {"referenced_posts": "referenced_tweets", "note_post": "note_tweet"}


class _Medium(Struct):
    media_key: str | None = None
    type: str | None = None
    url: str | None = None
    alt_text: str | None = None


class _Attachments(Struct):
    media_keys: list[str] | None = None
    media: list[_Medium] | None = None


class _Note(Struct):
    text: str


class _Tweet(Struct):
    id: Any = None
    type: str | None = None  # how a referenced post relates to the one that refers to it
    text: str | None = None
    note_tweet: _Note | None = None
    attachments: _Attachments | None = None
    referenced_tweets: "list[_Tweet] | None" = None
    lang: str | None = None
    created_at: Any = None
    possibly_sensitive: bool | None = None


def matches(fields: dict[str, Any]) -> bool:
    marks = ("attachments", "referenced_tweets", "edit_history_tweet_ids", "note_tweet", "conversation_id")
    return "text" in fields and any(mark in fields for mark in marks)


def flatten(tweets: list[Any], includes: Any) -> Iterator[Any]:
    """The page's posts, each with the media and the posts that it refers to put in place."""
    media = _index(includes, "media", "media_key")
    referenced = _index(includes, "tweets", "id") | _index(includes, "posts", "id")

    def with_media(tweet: Any) -> Any:
        match tweet:
            case {"attachments": {"media_keys": list(keys)}}:
                found = [media[key] for key in map(str, keys) if key in media]
                return tweet | {"attachments": {"media": found} | tweet["attachments"]}
        return tweet

    for tweet in map(_with_older_names, tweets):
        match tweet:
            case {"referenced_tweets": list(references)} if all(isinstance(r, dict) for r in references):
                whole = [with_media(referenced.get(str(r.get("id")), {}) | r) for r in references]
                tweet = tweet | {"referenced_tweets": whole}
        yield with_media(tweet)


def _with_older_names(tweet: Any) -> Any:
    """X is renaming its fields from "tweet" to "post"."""
    return {_OLDER_NAMES.get(key, key): tweet[key] for key in tweet} if isinstance(tweet, dict) else tweet


def _index(includes: Any, kind: str, key: str) -> dict[str, Any]:
    items = includes.get(kind) if isinstance(includes, dict) else None
    return (
        {str(item.get(key)): _with_older_names(item) for item in items if isinstance(item, dict)}
        if type(items) is list
        else {}
    )


def parse(fields: dict[str, Any]) -> Draft:
    outer = convert(fields, _Tweet)
    tweet = next((post for post in outer.referenced_tweets or [] if post.type in _RETWEET), outer)
    text = tweet.note_tweet.text if tweet.note_tweet else tweet.text
    if text is None:
        text = re.sub(r"^RT @\w+: ", "", outer.text or "")
        if text.endswith("…"):
            raise Rejection("truncated", "the retweet is cut; crawl with expansions=referenced_tweets.id")
    photos = _photos([post.attachments for post in (tweet, outer) if post.attachments])
    return Draft(
        tweet.id,
        unescape(text),
        photos,
        tweet.lang,
        tweet.created_at,
        link(tweet.id),
        tweet.possibly_sensitive,
    )


def _photos(attachments: list[_Attachments]) -> list[PostImage]:
    """A retweet may describe media that its original only names, so both are searched."""
    described = {medium.media_key: medium for some in attachments for medium in some.media or []}
    keys = next((some.media_keys for some in attachments if some.media_keys), None)
    photos = []
    for medium in [described.get(key, _Medium(key)) for key in keys] if keys else described.values():
        key = medium.media_key or ""
        if medium.type == "photo" and medium.url:
            photos.append(PostImage(medium.url, alt_text=medium.alt_text))
        elif medium.type == "photo" or key.startswith(_PHOTO_KEY_PREFIX):
            detail = "the crawl has no URL for this photo; it needs the media expansions and media.fields=url"
            photos.append(PostImage(key, refusal=("missing_media", detail)))
    return photos
