"""Renders report.html, which needs no other file and runs no script."""

import base64

import jinja2

from groundset.files import write_atomically
from groundset.filters.options import GateOptions
from groundset.options import build_options, flag
from groundset.pipeline.report.charts import funnel, histogram
from groundset.pipeline.report.examples import Example
from groundset.pipeline.run_folder import RunFolder
from groundset.pipeline.selection import rules_in_order
from groundset.pipeline.summary import Summary, read_decisions


def write_report(folder: RunFolder, summary: Summary, examples: list[Example]) -> None:
    rules = rules_in_order(build_options(GateOptions, summary.settings))
    scores = read_decisions(folder, [rule.score for rule in rules])
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {
        "base64": lambda data: base64.b64encode(data).decode(),
        "flag": flag,
        "number": "{:,}".format,
    }
    page = templates.get_template("report.html").render(
        name=folder.root.name,
        summary=summary,
        funnel=funnel(summary.counts, rules),
        histograms=[histogram(rule, scores[rule.score].drop_null().to_numpy()) for rule in rules],
        examples=examples,
    )
    write_atomically(folder.report, page.encode(errors="replace"))
