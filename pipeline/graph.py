"""The Beam graph: one linear chain, since that is what every runner supports."""

import sys
from collections.abc import Iterator

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.shared import Shared
from apache_beam.utils.windowed_value import WindowedValue
from tqdm import tqdm

from groundset.pipeline.job import Job
from groundset.pipeline.planning import plan_units
from groundset.pipeline.publishing import publish
from groundset.pipeline.rows import Unit
from groundset.pipeline.scoring import Scorer
from groundset.pipeline.shards import UNITS_PER_SHARD, write_shard
from groundset.pipeline.workers import Workers


class CurationGraph(beam.PTransform):
    """Runs a job, and gives its `Summary` as the only element."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        job = self._job
        return (
            start
            | beam.Impulse()
            | "Plan" >> beam.FlatMap(lambda _: plan_units(job))
            | "Score" >> beam.ParDo(ScoreUnits(job))
            | "ByShard" >> beam.GroupBy(lambda unit: unit.index // UNITS_PER_SHARD)
            | "Write" >> beam.MapTuple(lambda number, units: write_shard(number, units, job))
            | "Together" >> beam.GroupBy(lambda _: 0)
            | "Publish" >> beam.MapTuple(lambda _, shards: publish(shards, job))
        )


class ScoreUnits(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self._job = job
        self._shared = Shared()
        self._workers: Workers | None = None
        self._bar: tqdm | None = None

    def start_bundle(self) -> None:
        self._scorer = Scorer(self._job, self._acquire_workers, self._advance)

    def process(self, unit: Unit) -> Iterator[Unit]:
        self._run_rows = unit.run_rows
        yield from self._scorer.add(unit)

    def finish_bundle(self) -> Iterator[WindowedValue]:
        yield from map(GlobalWindows.windowed_value, self._scorer.finish())
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _acquire_workers(self) -> Workers:
        if self._workers is None:
            self._workers = self._shared.acquire(lambda: Workers(self._job))
        return self._workers

    def _advance(self, rows: int) -> None:
        if self._bar is None:  # only now, below any messages about loading the models
            interval = 0.2 if sys.stderr.isatty() else 10
            self._bar = tqdm(
                desc="Curating", total=self._run_rows, unit=" images", mininterval=interval, smoothing=0.05
            )
        self._bar.update(rows)
