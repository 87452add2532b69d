"""From annotated samples to a calibrated grounder."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

import msgspec
import torch
from msgspec.structs import replace

from groundset.annotated import AnnotatedSample
from groundset.errors import GroundsetError
from groundset.filters.options import EngineOptions
from groundset.training.data.generated import with_generated_expressions
from groundset.training.data.leakage import training_samples
from groundset.training.grounding.building import build_model, locate_detector
from groundset.training.grounding.calibration import Calibration, threshold_for_refusal
from groundset.training.grounding.checkpoint import (
    FORMAT_VERSION,
    WEIGHTS_FILE,
    Card,
    image_mark,
    save_checkpoint,
)
from groundset.training.grounding.examples import (
    examples_of,
    set_aside,
    with_joined_phrases,
    with_many_negatives,
    with_negatives,
)
from groundset.training.grounding.objective import GroundingObjective
from groundset.training.grounding.options import ModelOptions, RecipeOptions
from groundset.training.grounding.outcomes import outcomes
from groundset.training.loop.fitting import STATE_FILE, fit
from groundset.training.loop.options import LoopOptions
from groundset.training.loop.processes import only_run_in, start_accelerator

log = logging.getLogger(__name__)


def train_grounder(
    samples: Sequence[AnnotatedSample],
    output: Path,
    model_options: ModelOptions,
    recipe: RecipeOptions,
    loop: LoopOptions,
    running: EngineOptions,
) -> Card | None:
    """Trains on the train splits, or goes on with the run in `output`. The main process gets the card."""
    if (output / WEIGHTS_FILE).exists() and not (output / STATE_FILE).exists():
        raise GroundsetError(f"{output} holds a model that would be overwritten. Choose another --output.")
    accelerator = start_accelerator(running.device)
    with only_run_in(output, accelerator):
        trained, aside = _divide(samples, recipe, loop.seed)
        examples = examples_of(trained, recipe.queries_per_image, loop.seed, balance=recipe.enrich)
        model_options = _with_absolute_paths(model_options)
        detector = locate_detector(model_options.detector)
        torch.manual_seed(loop.seed)
        threads = running.workers or torch.get_num_threads()
        device = "cpu" if accelerator.device.type == "cpu" else str(accelerator.device)
        model = build_model(model_options, detector, replace(running, device=device))
        model.prepare(trained[accelerator.process_index :: accelerator.num_processes])
        accelerator.wait_for_everyone()
        torch.set_num_threads(threads)  # the engines give each image one thread

        identity = _identity(examples, model_options, detector.sha256, recipe.ranking_weight)
        fit(GroundingObjective(model, recipe.ranking_weight), examples, loop, accelerator, output, identity)
        accelerator.end_training()
        if not accelerator.is_main_process:
            return None
        results = outcomes(model, aside)
        threshold = threshold_for_refusal(results, recipe.refusal)
        seen = sorted({image_mark(sample) for sample in (*trained, *aside)})
        card = Card(FORMAT_VERSION, model_options, detector.sha256, threshold, Calibration.of(results), seen)
        save_checkpoint(output, card, model)
        return card


def _divide(
    samples: Sequence[AnnotatedSample], recipe: RecipeOptions, seed: int
) -> tuple[list[AnnotatedSample], list[AnnotatedSample]]:
    """The samples to train on and to calibrate on. Each part lends itself its negatives."""
    usable = [sample for sample in training_samples(samples) if sample.queries]
    trained, aside = set_aside(usable, recipe.set_aside)
    if not any(query.boxes for sample in trained for query in sample.queries):
        raise GroundsetError("No training query has a box, so there is nothing to learn from.")
    if recipe.enrich:
        trained = list(map(with_joined_phrases, with_generated_expressions(trained, seed)))
    trained = with_negatives(trained, recipe.negatives, seed)
    aside = with_many_negatives(aside, recipe.negatives, seed)
    counts = (sum(len(sample.queries) for sample in part) for part in (trained, aside))
    log.info("Training on {:,} queries, and calibrating on {:,} of other images".format(*counts))
    return trained, aside


def _with_absolute_paths(options: ModelOptions) -> ModelOptions:
    """So that the checkpoint finds its pretrained parts from any working folder."""
    names = {"detector": options.detector, "text_model": options.text_model}
    paths = {
        field: str(Path(name).resolve()) for field, name in names.items() if name and Path(name).exists()
    }
    return replace(options, **paths)


def _identity(examples: Sequence[AnnotatedSample], *settings: object) -> str:
    digest = hashlib.sha256(msgspec.json.encode(settings))
    for example in examples:
        digest.update(msgspec.json.encode((image_mark(example), example.queries)))
    return digest.hexdigest()
