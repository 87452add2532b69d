"""Everything that defines a curation job. It is made where the command runs, and sent to the workers."""

import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from groundset.filters.options import EngineOptions, GateOptions, ModelOptions
from groundset.filters.similarity import class_similarities
from groundset.options import build_options
from groundset.pipeline.downloading.options import DownloadOptions
from groundset.pipeline.downloading.placeholders import Placeholders
from groundset.pipeline.run_folder import RunFolder
from groundset.pipeline.scoring.judges import Judges
from groundset.pipeline.selection.references import References
from groundset.pipeline.sources.options import ReadOptions
from groundset.pipeline.sources.reading import find_inputs, read_records
from groundset.pipeline.storage.files import AnyPath, location


@dataclass(frozen=True)
class Job:
    inputs: list[AnyPath]
    folder: RunFolder
    reading: ReadOptions
    downloading: DownloadOptions
    placeholders: Placeholders
    gates: GateOptions
    similarities: list[float]
    models: ModelOptions
    engine: EngineOptions
    references: References
    started: float
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    judges: type[Judges] = Judges
    unit_rows: int = 64
    shard_units: int = 64  # on average

    @classmethod
    def prepare(cls, inputs: Sequence[str], output: str, values: Mapping[str, Any]) -> "Job":
        """`values` holds options by name. Only the start of each input file is read."""
        started = time.time()
        reading, downloading = build_options(ReadOptions, values), build_options(DownloadOptions, values)
        gates, folder = build_options(GateOptions, values), RunFolder.at(output)
        folder.check_usable()
        files = find_inputs(inputs, exclude=folder.root, options=reading)
        next(read_records(files, reading))  # raises if these are not posts at all
        if reading.image_root:  # workers have other working folders
            reading = msgspec.structs.replace(reading, image_root=str(location(reading.image_root)))
        return cls(
            inputs=files,
            folder=folder,
            reading=reading,
            downloading=downloading,
            placeholders=Placeholders(downloading),
            gates=gates,
            similarities=class_similarities(gates),
            models=build_options(ModelOptions, values),
            engine=build_options(EngineOptions, values),
            references=References.prepare(values, folder),
            started=started,
        )

    @property
    def is_on_disk(self) -> bool:
        """Whether no object store is involved."""
        places = [self.folder.root, *self.inputs, location(self.reading.image_root or ".")]
        return all(isinstance(place, Path) for place in places)

    def make_judges(self) -> Judges:
        return self.judges(self.gates, self.similarities, self.models, self.engine)

    def check_owner(self) -> None:
        self.folder.check_owner(self.id)
