"""Renders report.html, which needs no other file and runs no script."""

from groundset.filters.options import GateOptions
from groundset.pages import write_page
from groundset.pipeline.report.charts import funnel, histogram
from groundset.pipeline.report.examples import Example
from groundset.pipeline.run_folder import RunFolder
from groundset.pipeline.selection import rules_in_order
from groundset.pipeline.summary import Summary, read_decisions


def write_report(folder: RunFolder, summary: Summary, examples: list[Example]) -> None:
    rules = rules_in_order(GateOptions.of_run(summary.settings))
    scores = read_decisions(folder, [rule.score for rule in rules])
    write_page(
        folder.report,
        __package__,
        "report.html",
        name=folder.root.name,
        summary=summary,
        funnel=funnel(summary.counts, rules),
        histograms=[histogram(rule, scores[rule.score].drop_null().to_numpy()) for rule in rules],
        examples=examples,
    )
