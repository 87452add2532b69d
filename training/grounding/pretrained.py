"""Loads transformers models from verified folders, quietly and without pickles."""

from pathlib import Path
from typing import Any

import transformers

from groundset.errors import GroundsetError


def load_pretrained(kind: Any, folder: Path, **arguments: Any) -> Any:
    """`kind` is a transformers class of models, tokenizers or configurations."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return kind.from_pretrained(folder, local_files_only=True, **arguments)
    except (OSError, ValueError) as error:
        raise GroundsetError(f"{folder} cannot be loaded as {kind.__name__}: {error}") from None


def load_model(kind: Any, folder: Path) -> Any:
    return load_pretrained(kind, folder, use_safetensors=True).eval()
