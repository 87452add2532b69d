"""The object gate: grounding needs several objects to tell apart."""

from typing import Any

from PIL import Image

from groundset.filters.engine.blueprint import Engine
from groundset.filters.gate import Rule
from groundset.filters.models.detr import Detr
from groundset.filters.models.yolo import Yolo
from groundset.filters.options import GateOptions
from groundset.store.catalog import Weights


class ObjectGate:
    def __init__(self, options: GateOptions, weights: Weights, engine: Engine) -> None:
        self.rule = self.rule_for(options)
        self._options = options
        self._detector = Detr(weights, engine) if weights.path.is_dir() else Yolo(weights, engine)

    @staticmethod
    def rule_for(options: GateOptions) -> Rule:
        return Rule("few_objects", "object_count", "min_objects", options.min_objects, is_minimum=True)

    def measure(self, image: Image.Image) -> dict[str, Any]:
        detections = self._detector.detect(
            image, self._options.min_confidence, enough=self._options.min_objects
        )
        return {"object_count": len(detections), "detections": detections}
