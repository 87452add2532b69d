"""The dataset card, whose figures are counted from the samples as they are exported."""

from collections import Counter, defaultdict
from importlib import metadata, resources

import jinja2

from groundset.annotated import AnnotatedSample
from groundset.annotation.exports.formats import Format
from groundset.annotation.pulling.report import Mean


class Card:
    def __init__(self) -> None:
        self.splits: dict[str | None, Counter[str]] = defaultdict(Counter)
        self._origins: Counter[str] = Counter()
        self._agreement = Mean()

    def count(self, sample: AnnotatedSample) -> None:
        self.splits[sample.split].update(images=1)
        for query in sample.queries:
            self.splits[sample.split].update(
                absent=query.absent, boxed=not query.absent, boxes=len(query.boxes)
            )
            self._origins[query.origin] += 1
            if query.agreement is not None:
                self._agreement.add(query.agreement)

    def render(self, format: Format, keep_authors: bool) -> str:
        template = resources.files(__package__).joinpath("card.md").read_text("utf-8")
        return jinja2.Template(template, trim_blocks=True).render(
            format=format,
            keep_authors=keep_authors,
            version=metadata.version("groundset"),
            splits=self.splits,
            origins=self._origins,
            agreement=self._agreement,
        )
