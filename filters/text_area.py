"""The text gate: adverts, screenshots and text cards are largely lettering."""

from typing import Any

from PIL import Image

from groundset.filters.engine.blueprint import Engine
from groundset.filters.gate import Rule
from groundset.filters.models.craft import Craft
from groundset.filters.models.pp_ocr import PpOcr
from groundset.filters.options import GateOptions
from groundset.store.catalog import Weights


class TextGate:
    def __init__(self, options: GateOptions, weights: Weights, engine: Engine) -> None:
        self.rule = self.rule_for(options)
        self._detector = (
            PpOcr(weights)
            if weights.path.suffix == ".onnx"
            else Craft(
                weights, engine, peak=options.craft_peak, link=options.craft_link, low=options.craft_low
            )
        )

    @staticmethod
    def rule_for(options: GateOptions) -> Rule:
        return Rule("text_heavy", "text_area", "max_text_area", options.max_text_area, is_minimum=False)

    def measure(self, image: Image.Image) -> dict[str, Any]:
        return {"text_area": self._detector.text_area(image, self.rule.limit)}
