"""Keep the photographs of a crawl that are worth annotating, each with its queries."""

import argparse

from groundset.cli.curate_options import add_curate_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", nargs="+", metavar="INPUT", help="files of posts, folders or globs")
    parser.add_argument(
        "--output", required=True, metavar="DIR", help="the run's folder; running again resumes"
    )
    add_curate_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    from groundset.cli.beam_transform import run_locally

    run_locally(vars(arguments))
