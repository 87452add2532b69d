"""Everything that defines a curation job, checked before any work starts."""

import functools
import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from groundset.filters.cascade import ModelSet
from groundset.filters.engine.cache import RECIPE_VERSION
from groundset.filters.engine.choice import choose_engine
from groundset.filters.options import EngineOptions, GateOptions, ModelOptions
from groundset.filters.similarity import class_similarities
from groundset.options import build_options
from groundset.pipeline.downloading.options import DownloadOptions
from groundset.pipeline.downloading.placeholders import Placeholders
from groundset.pipeline.run_folder import RunFolder
from groundset.pipeline.sources.options import ReadOptions
from groundset.pipeline.sources.reading import find_inputs, read_records

SCORING_VERSION = 1  # raise it when a change to the code changes scores, queries or their stored form


@dataclass(frozen=True)
class Job:
    inputs: list[Path]
    folder: RunFolder
    reading: ReadOptions
    downloading: DownloadOptions
    placeholders: Placeholders
    gates: GateOptions
    similarities: list[float]
    models: ModelSet
    engine: EngineOptions
    engine_name: str
    started: float

    @classmethod
    def prepare(cls, inputs: Sequence[str], output: Path, values: Mapping[str, Any]) -> "Job":
        """`values` holds options by name. The quick checks come before anything is fetched."""
        started = time.time()
        reading, downloading = build_options(ReadOptions, values), build_options(DownloadOptions, values)
        gates, engine = build_options(GateOptions, values), build_options(EngineOptions, values)
        folder = RunFolder(output.expanduser().resolve())
        folder.check_usable()
        files = find_inputs(inputs, exclude=folder.root, options=reading)
        next(read_records(files, reading))  # raises if these are not posts at all
        return cls(
            inputs=files,
            folder=folder,
            reading=reading,
            downloading=downloading,
            placeholders=Placeholders(downloading),
            engine=engine,
            engine_name=choose_engine(engine).name,
            gates=gates,
            similarities=class_similarities(gates),
            models=ModelSet.locate(build_options(ModelOptions, values)),
            started=started,
        )

    @functools.cached_property
    def fingerprint(self) -> bytes:
        """Differs between jobs that could score one record differently."""
        return digest(
            SCORING_VERSION,
            RECIPE_VERSION,
            msgspec.structs.replace(self.gates, preset="default"),
            self.similarities,
            [weights.sha256 for weights in vars(self.models).values()],
            self.engine_name,
            self.downloading.allow_private_hosts,
            self.placeholders.hashes,
        )


def digest(*values: object) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(values)).digest()
