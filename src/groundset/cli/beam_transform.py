"""The transform behind both `groundset curate` and `beam run pipeline/curate.py`."""

import argparse
import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from filelock import BaseFileLock

from groundset.annotation.options import PushOptions
from groundset.cli.curate_options import NAMES, add_curate_flags, gather_options, unknown_option
from groundset.cli.messages import show_messages
from groundset.cli.push import check_push, push_run
from groundset.errors import GroundsetError
from groundset.options import build_options, flag
from groundset.pipeline.graph import CurationGraph
from groundset.pipeline.job import Job
from groundset.pipeline.summary import Summary

_NOT_FAULTS = {"no_query", "repeated_post", "removed"}


class CurateOptions(PipelineOptions):
    @classmethod
    def _add_argparse_args(cls, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--input", action="extend", nargs="+", help="files of posts, folders or globs")
        parser.add_argument("--output", help="the run's folder")
        add_curate_flags(parser, underscores=True)  # as Beam spells its own


class Curate(beam.PTransform):
    """Curates with the given flags, or else with those in the pipeline's options."""

    def __init__(self, flags: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        self._flags = flags

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        pipeline = start.pipeline
        if pipeline.options.view_as(StandardOptions).runner is None:
            pipeline.runner = FnApiRunner()  # Beam's default would download Prism, and run in another process
        try:
            flags = self._flags or _flags_of(pipeline.options)
            values = gather_options(flags)
            push = build_options(PushOptions, values) if flags.get("push") else None
            if push:
                check_push(push)
            job = Job.prepare(flags["input"], Path(flags["output"]), values)
            _locks.append(job.folder.lock())
        except GroundsetError as error:
            if self._flags:
                raise
            sys.exit(f"groundset: {error}")  # Beam would bury the message in a traceback
        return start | CurationGraph(job) | "Finish" >> beam.Map(_finish, job, push)


_locks: list[
    BaseFileLock
] = []  # `beam run` has no step after the pipeline, so it holds its lock until it exits


def run_locally(flags: Mapping[str, Any]) -> None:
    # The runner logs each error with a traceback before it raises it, and we report it ourselves.
    logging.getLogger("apache_beam").setLevel(logging.CRITICAL)
    try:
        with beam.Pipeline(options=PipelineOptions([])) as pipeline:
            pipeline | Curate(flags)
    except Exception as error:
        raise _before_beam_rewrapped(error) from None
    finally:
        while _locks:
            _locks.pop().release()


def _before_beam_rewrapped(error: BaseException) -> BaseException:
    """Beam raises a copy that names the step, and turns Ctrl-C into a RuntimeError."""
    while " [while running " in str(error) and error.__context__:
        error = error.__context__
    return error


def _flags_of(options: PipelineOptions) -> dict[str, Any]:
    show_messages()
    # Beam only warns of what it cannot parse. That is what it retains on request, and stray words.
    flags = options.get_all_options(add_extra_args_fn=_catch_strays)
    retained = options.get_all_options(retain_unknown_options=True).keys() - flags.keys()
    unknown = [f"--{name}" for name in retained]
    if unknown or flags["stray"]:
        known = map(flag, ["input", "output", "config", *NAMES])
        raise GroundsetError(unknown_option([*unknown, *flags["stray"]][0], known))
    if not flags["input"] or not flags["output"]:
        raise GroundsetError("Give both --input=POSTS and --output=FOLDER.")
    return flags


def _catch_strays(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("stray", nargs="*")


def _finish(summary: Summary, job: Job, push: PushOptions | None) -> None:
    counts = summary.counts
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.rejected.items())
    judged = counts.images_read - counts.rejected.get("scoring_failed", 0)
    if judged <= 0 and not counts.rejected.keys() <= _NOT_FAULTS:
        raise GroundsetError(f"No image could be judged: {reasons}. {job.folder.report} shows the causes.")
    print(f"Kept {counts.kept:,} of {counts.rows:,} images." + (f" Rejected: {reasons}." if reasons else ""))
    if "download_failed" in counts.rejected:
        print("Run the same command again to retry the downloads that may pass.")
    print(f"Report: {job.folder.report}")
    if push:
        push_run(job.folder.root, push)
