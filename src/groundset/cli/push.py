"""Send a run's samples to Label Studio. Safe to repeat: it adds only the tasks that are missing."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from groundset.annotation.options import PushOptions
from groundset.cli.grounder_options import MODEL_HELP, add_grounder_flags, load_grounder
from groundset.cli.messages import counted
from groundset.errors import GroundsetError
from groundset.options import add_flags, build_options

if TYPE_CHECKING:
    from groundset.annotation.proposers import Proposer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the output folder of `groundset curate`")
    parser.add_argument("--model", help=f"a grounder to pre-fill boxes and absences: {MODEL_HELP}")
    add_flags(parser, PushOptions)
    add_grounder_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    options = build_options(PushOptions, vars(arguments))
    if arguments.model is not None and not options.studio_prefill:
        raise GroundsetError("--model pre-fills tasks, so it cannot go with --no-studio-prefill.")
    if arguments.model is None and arguments.absent_share is not None:
        raise GroundsetError("--absent-share needs a --model.")
    check_push(options)
    proposer = None
    if arguments.model is not None:
        from groundset.cli.grounder_proposer import GrounderProposer

        proposer = GrounderProposer(load_grounder(arguments), Path(arguments.model).resolve().name)
    push_run(arguments.run, options, proposer)


def check_push(options: PushOptions) -> None:
    """Raises `GroundsetError` unless a server answers and accepts the token."""
    from groundset.annotation.connection import connect

    if options.studio_files and not Path(options.studio_files).is_dir():
        raise GroundsetError(f"--studio-files names {options.studio_files}, which is not a folder.")
    with connect(options):
        pass


def push_run(run: Path, options: PushOptions, proposer: Proposer | None = None) -> None:
    from groundset.annotation.pushing.push import push

    pushed = push(run, options, proposer)
    print(f'Added {counted(pushed.added, "task")}. The project "{pushed.title}" now has {pushed.total:,}.')
    if pushed.refreshed:
        print(f"Gave new proposals to {counted(pushed.refreshed, 'task')} that nobody had begun.")
    print(f"Label them at {pushed.url}")
