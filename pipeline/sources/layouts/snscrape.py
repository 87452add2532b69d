"""Tweets as `snscrape --jsonl` writes them."""

from typing import Any
from xml.sax.saxutils import unescape

from msgspec import Struct, convert

from groundset.pipeline.sources.drafts import Draft
from groundset.records import PostImage


class _Medium(Struct, rename="camel"):
    full_url: str | None = None  # only photos have one
    alt_text: str | None = None


class _Tweet(Struct, rename="camel"):
    id: Any = None
    raw_content: str | None = None
    content: str | None = None  # its name in older releases
    media: list[_Medium] | None = None
    retweeted_tweet: "_Tweet | None" = None
    lang: str | None = None
    date: Any = None
    url: str | None = None


def matches(fields: dict[str, Any]) -> bool:
    return (
        "renderedContent" in fields
        or "rawContent" in fields
        or fields.get("_type") == "snscrape.modules.twitter.Tweet"
    )


def parse(fields: dict[str, Any]) -> Draft:
    tweet = convert(fields, _Tweet)
    tweet = tweet.retweeted_tweet or tweet
    photos = [PostImage(m.full_url, alt_text=m.alt_text) for m in tweet.media or [] if m.full_url]
    text = unescape(tweet.raw_content or tweet.content or "")
    return Draft(tweet.id, text, photos, tweet.lang, tweet.date, tweet.url)
