"""OWL-ViT with both towers trained."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image

from groundset.store.catalog import Weights
from groundset.training.grounding import owl
from groundset.training.grounding.detectors.pseudo_region import PseudoRegion
from groundset.training.grounding.model import GroundingModel, Scores, image_of_each


class OwlDetector(GroundingModel):
    def __init__(self, weights: Weights, side: int) -> None:
        super().__init__()
        detector = owl.load_owl(weights.path)
        self._side = side
        self.image_tower = owl.with_pixel_input(owl.ImageTower(detector, side), weights.path)
        self.text_tower = owl.TextTower(detector, weights.path)
        self.class_head = detector.class_head
        self.pseudo_region = PseudoRegion(detector.config.projection_dim)

    def see(self, image: Image.Image) -> np.ndarray:
        return owl.square_pixels(image, self._side)

    def forward(self, seen: Sequence[np.ndarray], phrases: Sequence[Sequence[str]]) -> Scores:
        flat, images = image_of_each(phrases, self.device)
        features, boxes = self.image_tower(torch.from_numpy(np.stack(seen)).to(self.device))
        vectors = self.text_tower(flat)
        logits = owl.class_logits(self.class_head, features, images, vectors[:, None])[..., 0]
        return Scores(boxes[images], logits, self.pseudo_region(vectors, logits))
