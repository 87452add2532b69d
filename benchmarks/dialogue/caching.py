"""Keeps the frozen detector's proposals for frames and their crops, by the hash of their pixels."""

import hashlib

import numpy as np
from PIL import Image
from safetensors.numpy import load_file, save

from groundset import Grounder
from groundset.files import write_atomically


def with_cached_frames(grounder: Grounder) -> Grounder:
    propose, folder = grounder.model._propose, grounder.model.cache.folder / "frames"

    def propose_once(image: Image.Image) -> np.ndarray:
        path = (
            folder / f"{hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()}.safetensors"
        )
        if not path.exists():
            write_atomically(path, save({"rows": propose(image).astype(np.float16)}))
        return load_file(path)["rows"]

    grounder.model._propose = propose_once
    return grounder
