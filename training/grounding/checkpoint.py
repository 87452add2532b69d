"""A trained grounder's folder: `grounder.json` and `model.safetensors`."""

import hashlib
from pathlib import Path

import msgspec
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from groundset.annotated import AnnotatedSample
from groundset.errors import GroundsetError
from groundset.files import atomic_path, write_atomically
from groundset.training.data.pictures import image_key
from groundset.training.grounding.calibration import Calibration
from groundset.training.grounding.model import GroundingModel
from groundset.training.grounding.options import ModelOptions
from groundset.training.loop.state import WEIGHTS_FILE, stored_weights

FORMAT_VERSION = 2  # in format 1, the default model was `GuidedModel`
CARD_FILE = "grounder.json"


class _Versioned(msgspec.Struct, frozen=True):
    version: int


class Card(_Versioned, frozen=True):
    model: ModelOptions
    detector_sha256: str
    threshold: float
    calibration: Calibration
    seen_images: list[str]  # the marks of those it was trained or calibrated on


def image_mark(sample: AnnotatedSample) -> str:
    return hashlib.sha256(image_key(sample).encode()).hexdigest()[:16]


def save_checkpoint(folder: Path, card: Card, model: GroundingModel) -> None:
    """The card comes last, so a folder that has one is whole."""
    with atomic_path(folder / WEIGHTS_FILE) as scratch:
        save_file(stored_weights(model), scratch)
    write_atomically(folder / CARD_FILE, msgspec.json.encode(card))


def read_card(folder: Path) -> Card:
    path = folder / CARD_FILE
    if not path.is_file():
        raise GroundsetError(f"{folder} is not a finished run of `train-grounder`: it has no {CARD_FILE}.")
    try:
        version = msgspec.json.decode(path.read_bytes(), type=_Versioned).version
        if not 1 <= version <= FORMAT_VERSION:
            raise GroundsetError(
                f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}."
            )
        return msgspec.json.decode(path.read_bytes(), type=Card)
    except msgspec.DecodeError as error:
        raise GroundsetError(f"{path} is damaged: {error}") from None


def load_weights(folder: Path, model: GroundingModel) -> None:
    try:
        model.load_state_dict(load_file(folder / WEIGHTS_FILE))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise GroundsetError(f"{folder / WEIGHTS_FILE} cannot be loaded: {str(error)[:300]}") from None
