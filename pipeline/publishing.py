"""The last step: swaps the staged shards in for the old ones, then writes the report and the summary."""

import shutil
from collections.abc import Iterable

from groundset.pipeline.job import Job
from groundset.pipeline.report.examples import choose_examples, write_examples
from groundset.pipeline.report.page import write_report
from groundset.pipeline.rows import read_rows
from groundset.pipeline.run_folder import SHARD_KINDS, RunFolder
from groundset.pipeline.selection import rules_in_order
from groundset.pipeline.shards import Shard
from groundset.pipeline.summary import Summary, summarise, write_summary


def publish(shards: Iterable[Shard], job: Job) -> Summary:
    folder = job.folder
    ordered = sorted(shards, key=lambda shard: shard.name)
    _swap_in(ordered, folder)
    summary = summarise(job)
    rows = (row for shard in ordered for unit in shard.units for row in read_rows(unit.scored(folder)))
    examples = choose_examples(rows, rules_in_order(job.gates), summary.counts)
    write_examples(folder, examples)
    write_report(folder, summary, examples)
    write_summary(folder, summary)
    for finished in ("planned", "staged"):
        shutil.rmtree(folder.work / finished, ignore_errors=True)
    return summary


def _swap_in(shards: list[Shard], folder: RunFolder) -> None:
    """Every old shard goes before any new one comes, so that a kill at any moment leaves no mixture."""
    folder.summary.unlink(missing_ok=True)
    folder.report.unlink(missing_ok=True)
    names = {shard.name for shard in shards}
    for kind in SHARD_KINDS:
        (folder.root / kind).mkdir(exist_ok=True)
        for old in folder.shards(kind):
            if old.name not in names:
                old.unlink()
    for kind in SHARD_KINDS:
        for shard in shards:
            if (staged := shard.staged(folder, kind)).exists():
                staged.replace(shard.published(folder, kind))
