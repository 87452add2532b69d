"""The Beam graph: one linear chain, since that is what every runner supports.

The stages meet through files in the run's folder. Only small handles pass through Beam, and each
`GroupBy` either waits for a stage to end or spreads the next one over the workers.
"""

from collections.abc import Iterable, Iterator, Sequence

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.shared import Shared
from apache_beam.utils.windowed_value import WindowedValue

from groundset.pipeline.job import Job
from groundset.pipeline.planning import assign_shards, plan_file
from groundset.pipeline.progress import Tally, announce_total
from groundset.pipeline.publishing import publish
from groundset.pipeline.rows import Row, Unit
from groundset.pipeline.scoring.scorer import Scorer
from groundset.pipeline.scoring.workers import Workers
from groundset.pipeline.selection.keys import gather_keys
from groundset.pipeline.shards import Shard, select, write_shard
from groundset.pipeline.sources.reading import folder_labels
from groundset.pipeline.summary import Summary


class CurationGraph(beam.PTransform):
    """Runs a job, and gives its `Summary` as the only element.

    `lanes` is for a runner with a fixed number of partitions: a key for each, to deal the work out to.
    """

    def __init__(self, job: Job, *, lanes: Sequence[int] = (), tallies: bool = True) -> None:
        super().__init__()
        self._job = job
        self._lanes = lanes
        self.tallies = tallies

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        job, lanes, models = self._job, self._lanes, Shared()
        inputs: list[tuple[int, str | None]] = list(enumerate(folder_labels(job.inputs)))
        inputs += [(number, None) for number in range(len(inputs), len(lanes))]  # one for each partition

        def lane(number: int) -> int:
            return lanes[number % len(lanes)] if lanes else number

        return (
            start
            | "Inputs" >> beam.Create(inputs)
            | "Plan" >> beam.FlatMapTuple(lambda number, label: _plan(number, label, job))
            | "AllUnits" >> beam.GroupBy(lambda _: 0)
            | "Number" >> beam.FlatMapTuple(lambda _, units: _number(units, job))
            | "SpreadUnits" >> beam.GroupBy(lambda unit: lane(unit.number))
            | "Score" >> beam.ParDo(ScoreUnits(job, models, self.tallies))
            | "ByShard" >> beam.GroupBy(lambda unit: lane(unit.shard))
            | "Keys" >> beam.FlatMapTuple(lambda _, units: gather_keys(units, job.folder))
            | "AllKeys" >> beam.GroupBy(lambda _: 0)
            | "Select" >> beam.FlatMapTuple(lambda _, groups: select(groups, job))
            | "SpreadShards" >> beam.GroupBy(lambda shard: lane(shard.group.number))
            | "Write" >> beam.FlatMapTuple(lambda _, shards: [write_shard(shard, job) for shard in shards])
            | "AllShards" >> beam.GroupBy(lambda _: 0)
            | "Publish" >> beam.MapTuple(lambda _, shards: _publish(shards, job, models))
        )


def _plan(number: int, folder_label: str | None, job: Job) -> Iterable[Unit]:
    return () if folder_label is None else plan_file(number, folder_label, job)


def _number(planned: Iterable[Unit], job: Job) -> list[Unit]:
    units = list(assign_shards(planned, job.shard_units))
    announce_total(job, sum(unit.size for unit in units))
    return units


def _workers(models: Shared, job: Job) -> Workers:
    """One for each process, however many threads the runner has."""
    return models.acquire(lambda: Workers(job))


class ScoreUnits(beam.DoFn):
    def __init__(self, job: Job, models: Shared, tallies: bool) -> None:
        self._job = job
        self._models = models
        self._tallies = tallies

    def start_bundle(self) -> None:
        self._scorer: Scorer | None = None  # a bundle may be empty, and then needs no models
        self._tally: Tally | None = None

    def process(self, element: tuple[int, Iterable[Unit]]) -> Iterator[Unit]:
        lane, units = element
        if self._scorer is None:
            self._scorer = Scorer(self._job, _workers(self._models, self._job), self._count)
            self._tally = Tally(self._job, str(lane)) if self._tallies else None
        for unit in units:
            yield from self._scorer.add(unit)

    def finish_bundle(self) -> Iterator[WindowedValue]:
        if self._scorer:
            yield from map(GlobalWindows.windowed_value, self._scorer.finish())
        if self._tally:
            self._tally.write()
        self._scorer = None  # or it would keep the models alive

    def _count(self, row: Row) -> None:
        Metrics.counter(
            "groundset.gates", row.verdict.failure.reason if row.verdict.failure else "passed"
        ).inc()
        if self._tally:
            self._tally.add()


def _publish(shards: Iterable[Shard], job: Job, models: Shared) -> Summary:
    summary = publish(shards, job, _workers(models, job))
    for outcome, count in {"kept": summary.counts.kept, **summary.counts.rejected}.items():
        Metrics.counter("groundset", outcome).inc(count)
    return summary
