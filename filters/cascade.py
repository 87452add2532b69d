"""The image gates in order, cheapest first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import spacy
from PIL import Image

from groundset.filters.engine.blueprint import Engine
from groundset.filters.gate import Gate, Rule
from groundset.filters.models import classifier, detr
from groundset.filters.objects import ObjectGate
from groundset.filters.options import GateOptions, ModelOptions
from groundset.filters.text_area import TextGate
from groundset.filters.topic import TopicGate
from groundset.store.assets import AssetUnavailable
from groundset.store.catalog import CATALOG, Weights, locate


@dataclass(frozen=True)
class ModelSet:
    topic_model: Weights
    detector: Weights
    text_model: Weights
    spacy_model: Weights

    @classmethod
    def locate(cls, options: ModelOptions) -> "ModelSet":
        """Finds and verifies the weights, fetching those that are missing."""
        try:
            detector, text_model = (
                locate(options.detector, hub_files=detr.HUB_FILES),
                locate(options.text_model),
            )
        except AssetUnavailable as error:
            other = (
                "\nWithout GitHub, --model-set hub uses other models." if "github.com" in str(error) else ""
            )
            raise AssetUnavailable(f"{error}{other}") from None
        topic_model = locate(options.topic_model, hub_files=classifier.HUB_FILES)
        return cls(topic_model, detector, text_model, locate(_unpackaged(options.spacy_model)))


def _unpackaged(spacy_model: str) -> str:
    """The folder of a pipeline that is installed as a package, as `spacy download` leaves it."""
    if spacy_model in CATALOG or not spacy.util.is_package(spacy_model):
        return spacy_model
    return str(next(spacy.util.get_package_path(spacy_model).glob(f"{spacy_model}-*"), spacy_model))


def image_rules(options: GateOptions) -> list[Rule]:
    return [gate.rule_for(options) for gate in (TopicGate, ObjectGate, TextGate)]


class Cascade:
    def __init__(
        self, options: GateOptions, similarities: Sequence[float], models: ModelSet, engine: Engine
    ) -> None:
        self._gates: list[Gate] = [
            TopicGate(options, similarities, models.topic_model, engine),
            ObjectGate(options, models.detector, engine),
            TextGate(options, models.text_model, engine),
        ]

    def measure(self, image: Image.Image) -> dict[str, Any]:
        """The scores up to the first gate that the image fails."""
        scores: dict[str, Any] = {}
        for gate in self._gates:
            scores |= gate.measure(image)
            if not gate.rule.passes(scores[gate.rule.score]):
                break
        return scores
