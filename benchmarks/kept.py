"""Where benchmarks keep what later runs reuse, such as the models that they train."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from groundset.files import cache_folder

FOLDER = cache_folder() / "benchmarks"


def trained_once(kind: str, identity: object, last_file: str, train: Callable[[Path], object]) -> Path:
    """The run's folder, which is named by its data and settings. An unfinished run goes on."""
    folder = FOLDER / f"{kind}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}"
    if not (folder / last_file).exists():
        train(folder)
    return folder
