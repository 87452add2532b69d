"""Where training keeps what frozen models made of each image, so that a removed post's can be found."""

import hashlib
from pathlib import Path

from groundset.files import cache_folder


def features_folder() -> Path:
    """Has a folder for each model and its settings."""
    return cache_folder() / "features"


def feature_name(image_sha256: str) -> str:
    return f"{image_sha256[:2]}/{image_sha256}.safetensors"


def forget_features(image: bytes) -> None:
    for file in features_folder().glob(f"*/{feature_name(hashlib.sha256(image).hexdigest())}"):
        file.unlink(missing_ok=True)
