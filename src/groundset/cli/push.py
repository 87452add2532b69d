"""Send a run's samples to Label Studio. Safe to repeat: it adds only the tasks that are missing."""

import argparse
from pathlib import Path

from groundset.annotation.options import PushOptions
from groundset.errors import GroundsetError
from groundset.options import add_flags, build_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the output folder of `groundset curate`")
    add_flags(parser, PushOptions)


def run(arguments: argparse.Namespace) -> None:
    options = build_options(PushOptions, vars(arguments))
    check_push(options)
    push_run(arguments.run, options)


def check_push(options: PushOptions) -> None:
    """Raises `GroundsetError` unless a server answers and accepts the token."""
    from groundset.annotation.connection import connect

    if options.studio_files and not Path(options.studio_files).is_dir():
        raise GroundsetError(f"--studio-files names {options.studio_files}, which is not a folder.")
    with connect(options):
        pass


def push_run(run: Path, options: PushOptions) -> None:
    from groundset.annotation.pushing.push import push

    pushed = push(run, options)
    print(f'Added {pushed.added:,} tasks. The project "{pushed.title}" now has {pushed.total:,}.')
    print(f"Label them at {pushed.url}")
