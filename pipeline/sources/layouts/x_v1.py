"""Tweets of the X (Twitter) API v1.1."""

from typing import Any
from xml.sax.saxutils import unescape

from msgspec import Struct, convert

from groundset.errors import Rejection
from groundset.pipeline.sources.drafts import Draft
from groundset.records import PostImage


class _Medium(Struct):
    type: str = "photo"
    media_url_https: str | None = None
    media_url: str | None = None
    ext_alt_text: str | None = None


class _Entities(Struct):
    media: list[_Medium] | None = None


class _Body(Struct, kw_only=True):
    full_text: str | None = None
    text: str | None = None
    display_text_range: tuple[int, int] | None = None
    entities: _Entities | None = None
    extended_entities: _Entities | None = None


class _Tweet(_Body, kw_only=True):
    id: Any = None
    id_str: Any = None
    truncated: bool | None = None
    extended_tweet: _Body | None = None
    retweeted_status: "_Tweet | None" = None
    lang: str | None = None
    created_at: Any = None
    possibly_sensitive: bool | None = None


def matches(fields: dict[str, Any]) -> bool:
    marks = ("extended_entities", "extended_tweet", "retweeted_status", "truncated")
    return any(mark in fields for mark in marks) or (
        "entities" in fields and ("id_str" in fields or "full_text" in fields)
    )


def parse(fields: dict[str, Any]) -> Draft:
    tweet = convert(fields, _Tweet)
    tweet = tweet.retweeted_status or tweet
    body = tweet.extended_tweet or tweet
    if tweet.truncated and not body.full_text:
        raise Rejection(
            "truncated", "the text is cut and photos are left out; crawl with tweet_mode=extended"
        )
    # The range counts the text as sent, with "&amp;" as five characters.
    start, end = body.display_text_range or (0, None)
    text = unescape((body.full_text or body.text or "")[start:end])
    # `entities` lists only the first photo, and passes a video's still off as one.
    entities = body.extended_entities or body.entities or _Entities()
    photos = [
        PostImage(url, alt_text=medium.ext_alt_text)
        for medium in entities.media or []
        if medium.type == "photo" and (url := medium.media_url_https or medium.media_url)
    ]
    tweet_id = tweet.id_str or tweet.id
    return Draft(
        tweet_id, text, photos, tweet.lang, tweet.created_at, link(tweet_id), tweet.possibly_sensitive
    )


def link(tweet_id: object) -> str:
    return f"https://x.com/i/status/{tweet_id}"
