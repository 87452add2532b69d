"""Search Mastodon, Bluesky or X for posts with images, and write what `curate` reads."""

import argparse
from pathlib import Path

from groundset.cli.messages import counted
from groundset.errors import GroundsetError
from groundset.options import add_flags, build_options
from groundset.pipeline.crawling.options import CrawlOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("service", choices=["mastodon", "bluesky", "x"])
    parser.add_argument(
        "--output", type=Path, required=True, metavar="DIR", help="the folder to write; a rerun resumes"
    )
    add_flags(parser, CrawlOptions)
    parser.epilog = (
        "Credentials come from the environment: MASTODON_ACCESS_TOKEN (optional), "
        "BLUESKY_HANDLE and BLUESKY_APP_PASSWORD, or X_BEARER_TOKEN."
    )


def run(arguments: argparse.Namespace) -> None:
    from groundset.pipeline.crawling.crawler import crawl

    crawled = crawl(arguments.service, arguments.output, build_options(CrawlOptions, vars(arguments)))
    if crawled.posts:
        print(f"{crawled.file} holds {counted(crawled.posts, 'post')}, {crawled.new_posts:,} of them new.")
    if crawled.refused:
        keywords = ", ".join(map(repr, crawled.refused))
        raise GroundsetError(f"The search was refused for {keywords}. {next(iter(crawled.refused.values()))}")
    if not crawled.posts:
        raise GroundsetError("No keyword matched a post with an image.")
