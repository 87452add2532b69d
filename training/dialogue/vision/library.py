"""The parts of Ultralytics that tracking uses, imported without its side effects."""

import os
from types import SimpleNamespace
from typing import Any

import numpy as np
from PIL import Image

os.environ.setdefault("YOLO_VERBOSE", "false")
_open_image = Image.open
from ultralytics.engine.results import Boxes  # noqa: E402
from ultralytics.trackers import BOTSORT  # noqa: E402
from ultralytics.trackers.utils.gmc import GMC  # noqa: E402
from ultralytics.utils import YAML  # noqa: E402
from ultralytics.utils.checks import check_yaml  # noqa: E402

Image.open = _open_image  # Ultralytics swaps in one that tries to install a package on any broken image

__all__ = ["BOTSORT", "GMC", "detections", "library_settings"]


def library_settings(**changes: Any) -> SimpleNamespace:
    return SimpleNamespace(**YAML.load(check_yaml("botsort.yaml")) | changes)


def detections(boxes: np.ndarray, size: tuple[int, int]) -> Boxes:
    """All are certain, as a box that suits no phrase yet may suit the next."""
    return Boxes(np.c_[boxes, np.ones(len(boxes)), np.zeros(len(boxes))], size[::-1])
