"""What `groundset mix` does."""

from collections.abc import Sequence
from pathlib import Path

from groundset.annotated import AnnotatedSample, write_annotated
from groundset.errors import GroundsetError
from groundset.splits import WITHHELD
from groundset.training.data.leakage import training_samples
from groundset.training.data.loading import load_datasets
from groundset.training.data.negatives import mix
from groundset.training.data.options import DataOptions, NegativeKind
from groundset.training.data.pictures import with_image_bytes

_MARKER = ".groundset-mix"


def write_mix(
    paths: Sequence[str], output: Path, options: DataOptions, kind: NegativeKind = "checked", seed: int = 0
) -> list[AnnotatedSample]:
    """Writes every split with its negatives and its images, less the training samples that would leak."""
    if not (output / _MARKER).exists() and any(output.glob("[!.]*")):
        raise GroundsetError(f"{output} is neither empty nor an earlier mix. Choose another --output.")
    if any(Path(path).resolve().is_relative_to(output.resolve()) for path in paths):
        raise GroundsetError(f"{output} is also an input, and would be replaced. Choose another --output.")
    loaded = load_datasets(paths, options)
    evaluation = [sample for sample in loaded if sample.split not in ("train", WITHHELD)]
    samples = mix([*training_samples(loaded), *evaluation], kind, seed)
    output.mkdir(parents=True, exist_ok=True)
    (output / _MARKER).touch()
    write_annotated(output, map(with_image_bytes, samples))
    return samples
