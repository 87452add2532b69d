"""What `groundset mix` does."""

import logging
from collections.abc import Sequence
from pathlib import Path

from groundset.annotated import AnnotatedSample, write_annotated
from groundset.errors import GroundsetError
from groundset.mixes import MARKER, note_mix
from groundset.splits import WITHHELD
from groundset.training.data.finding import dataset_files
from groundset.training.data.leakage import training_samples
from groundset.training.data.loading import load_datasets
from groundset.training.data.negatives import mix
from groundset.training.data.options import DataOptions, NegativeKind
from groundset.training.data.pictures import with_image_bytes

log = logging.getLogger(__name__)


def write_mix(
    paths: Sequence[str], output: Path, options: DataOptions, kind: NegativeKind = "checked", seed: int = 0
) -> list[AnnotatedSample]:
    """Writes every split with its negatives and its images, less the training samples that would leak."""
    if not (output / MARKER).exists() and any(output.glob("[!.]*")):
        raise GroundsetError(f"{output} is neither empty nor an earlier mix. Choose another --output.")
    if any(Path(path).resolve().is_relative_to(output.resolve()) for path in paths):
        raise GroundsetError(f"{output} is also an input, and would be replaced. Choose another --output.")
    loaded = load_datasets(paths, options)
    evaluation = [sample for sample in loaded if sample.split not in ("train", WITHHELD)]
    samples = mix([*training_samples(loaded), *evaluation], kind, seed)
    output.mkdir(parents=True, exist_ok=True)
    (output / MARKER).touch()
    _tell_datasets(paths, output)
    write_annotated(output, map(with_image_bytes, samples))
    return samples


def _tell_datasets(paths: Sequence[str], output: Path) -> None:
    files = (file.absolute() for path in paths for file in dataset_files(Path(path)))
    for dataset in {file.parents[1] for file in files if file.match("shards/part-*.parquet")}:
        try:
            note_mix(dataset, output)
        except OSError as error:
            log.warning(f"{dataset}: {error.strerror}. Posts removed from it will stay in this mix.")
