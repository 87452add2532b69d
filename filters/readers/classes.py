"""The classifier's likeliest ImageNet classes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from groundset.filters.engine.blueprint import Engine
from groundset.filters.lazy import Lazy
from groundset.filters.options import MOST_CLASSES
from groundset.filters.readings import Subject, reading_key
from groundset.store.catalog import Weights

if TYPE_CHECKING:
    from groundset.filters.models.classifier import Classifier


class ClassReader:
    def __init__(self, weights: Weights, engine: Engine) -> None:
        self._key = reading_key("classes", weights.sha256, engine.name)
        self._classifier = Lazy(weights.name, lambda: _load(weights, engine))

    def top(self, subject: Subject, count: int) -> list[int]:
        return np.frombuffer(subject.read(self._key, self._take), "<u2")[:count].tolist()

    def _take(self, image: Image.Image) -> bytes:
        return np.array(self._classifier().top_classes(image, MOST_CLASSES), "<u2").tobytes()


def _load(weights: Weights, engine: Engine) -> Classifier:
    from groundset.filters.models.classifier import Classifier

    return Classifier(weights, engine)
