"""Every command and public Python call, on a small input and on ten times as much, with its peak memory."""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

from benchmarks.interfaces.commands import cases
from benchmarks.interfaces.inputs import Inputs
from benchmarks.timing import timed
from groundset.annotation.server.home import StudioHome
from groundset.annotation.server.process import running_studio
from groundset.files import cache_folder
from tests.weights import use_test_weights


def measure(data: Path) -> dict[str, object]:
    """Seconds and gigabytes of whole processes. Converted models are reused, and features are not."""
    use_test_weights()
    figures: dict[str, list[dict[str, float]]] = {}
    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, _apart(Path(scratch))):
        os.environ.pop("LABEL_STUDIO_URL", None)
        with running_studio(StudioHome.default(), port=0), Inputs(data, Path(scratch)) as inputs:
            for name, size, command in cases(inputs):
                done = timed(command)
                row = {"size": size, "seconds": round(done.seconds, 2), "peak_gb": round(done.peak_gb, 2)}
                figures.setdefault(name, []).append(row)
                print(name, row, file=sys.stderr)
    return dict(figures)


def _apart(scratch: Path) -> dict[str, str]:
    (cache := scratch / "cache" / "groundset").mkdir(parents=True)
    (cache_folder() / "converted").mkdir(parents=True, exist_ok=True)
    for kept in (cache_folder() / "converted", *cache_folder().glob("label-studio-*/")):
        (cache / kept.name).symlink_to(kept)
    return {"XDG_CACHE_HOME": str(cache.parent), "GROUNDSET_STUDIO": str(scratch / "studio")}
