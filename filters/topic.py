"""The topic gate: one of an image's likeliest ImageNet classes must be close to a wanted category."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

from groundset.filters.engine.blueprint import Engine
from groundset.filters.gate import Rule
from groundset.filters.models.classifier import Classifier
from groundset.filters.options import GateOptions
from groundset.store.catalog import Weights


class TopicGate:
    def __init__(
        self, options: GateOptions, similarities: Sequence[float], weights: Weights, engine: Engine
    ) -> None:
        self.rule = self.rule_for(options)
        self._count = options.top_classes
        self._similarities = similarities
        self._classifier = Classifier(weights, engine)

    @staticmethod
    def rule_for(options: GateOptions) -> Rule:
        return Rule("off_topic", "topic_score", "min_similarity", options.min_similarity, is_minimum=True)

    def measure(self, image: Image.Image) -> dict[str, Any]:
        classes = self._classifier.top_classes(image, self._count)
        return {"topic_score": max(self._similarities[index] for index in classes), "top_classes": classes}
