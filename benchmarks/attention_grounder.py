"""What the ICA loss does to the default grounder, trained on the RefCOCO subset and measured on RefCOCO+."""

from pathlib import Path

from benchmarks.grounding import shares_of, trained
from groundset import Grounder
from groundset.training.data.loading import DataOptions, load_datasets
from groundset.training.grounding.options import GrounderLoopOptions, RecipeOptions

WEIGHTS = {"without": 0, "with": 0.1}


def grounder_scores(data: Path, arm: str, seed: int) -> dict[str, float]:
    samples = load_datasets([str(data / "refcoco")], DataOptions())
    folder = trained(samples, RecipeOptions(attention_weight=WEIGHTS[arm]), GrounderLoopOptions(seed=seed))
    measured = [sample for sample in samples if sample.source == "refcoco+"]
    return shares_of(Grounder.load(folder, device="cpu"), measured)
