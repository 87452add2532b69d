"""OWL-ViT's two towers, as the region model and the fine-tuned detector both use them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import elu, normalize
from torchvision.ops import box_convert

from groundset.filters.models.pixel_input import PixelInput
from groundset.filters.models.pretrained import load_model, load_pretrained, tokenise

OWL_FILES = (
    "config.json",
    "preprocessor_config.json",
    "tokenizer_config.json",
    "vocab.json",
    "merges.txt",
    "model.safetensors",
)
MAX_TOKENS = 16  # all that its text tower has positions for


def load_owl(folder: Path) -> transformers.OwlViTForObjectDetection:
    return load_model(transformers.OwlViTForObjectDetection, folder)


def square_pixels(image: Image.Image, side: int) -> np.ndarray:
    """OWL-ViT squashes an image, so its boxes are shares of the width and the height."""
    return np.array(image.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3))


def with_pixel_input(network: nn.Module, folder: Path) -> PixelInput:
    recipe = json.loads((folder / "preprocessor_config.json").read_bytes())
    return PixelInput(network, recipe["image_mean"], recipe["image_std"])


def class_logits(head: Any, features: Tensor, images: Tensor | slice, vectors: Tensor) -> Tensor:
    """The class head's logits, phrases by regions by texts. An image's regions are embedded only once."""
    with torch.autocast(features.device.type, enabled=False):  # the scale magnifies any rounding
        features, vectors = features.float(), normalize(vectors.float(), dim=-1)
        embedded = normalize(head.dense0(features), dim=-1)
        shift, scale = head.logit_shift(features), elu(head.logit_scale(features)) + 1
        return (embedded[images] @ vectors.mT + shift[images]) * scale[images]


class ImageTower(nn.Module):
    """Gives each patch a feature vector and a box, for images of `side` pixels."""

    box_bias: Tensor

    def __init__(self, owl: transformers.OwlViTForObjectDetection, side: int) -> None:
        super().__init__()
        self.vision, self.norm, self.box_head = owl.owlvit.vision_model, owl.layer_norm, owl.box_head
        embeddings = self.vision.embeddings
        patches = side // embeddings.patch_embedding.stride[0]
        with torch.no_grad():  # once here, not for every image
            like = torch.empty(1, patches**2 + 1, embeddings.embed_dim)
            self.positions = nn.Parameter(embeddings.interpolate_pos_encoding(like, side, side).clone())
        del embeddings.position_embedding
        self.register_buffer("box_bias", owl.compute_box_bias(patches, patches), persistent=False)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        vision = self.vision
        patches = vision.embeddings.patch_embedding(pixels).flatten(2).transpose(1, 2)
        whole = vision.embeddings.class_embedding.expand(len(patches), 1, -1)
        tokens = vision.pre_layernorm(torch.cat([whole, patches], 1) + self.positions)
        tokens = vision.post_layernorm(vision.encoder(inputs_embeds=tokens).last_hidden_state)
        features = self.norm(tokens[:, 1:] * tokens[:, :1])
        centred = (self.box_head(features) + self.box_bias).sigmoid()
        return features, box_convert(centred, "cxcywh", "xyxy").clamp(0, 1)


class TextTower(nn.Module):
    def __init__(self, owl: transformers.OwlViTForObjectDetection, folder: Path) -> None:
        super().__init__()
        self.text, self.projection = owl.owlvit.text_model, owl.owlvit.text_projection
        self.tokenizer = load_pretrained(transformers.AutoTokenizer, folder)

    def forward(self, phrases: Sequence[str]) -> Tensor:
        """Each phrase's vector in the space of the class head."""
        tokens = tokenise(self.tokenizer, phrases, MAX_TOKENS).to(self.projection.weight.device)
        states = self.text(input_ids=tokens.input_ids, attention_mask=tokens.attention_mask).last_hidden_state
        # It reads from left to right, so the last token stands for the phrase.
        return self.projection(states[torch.arange(len(states)), tokens.attention_mask.sum(1) - 1])
