"""Each peer gets a Python environment of its own, since its pins differ from ours."""

import subprocess
import sys
import venv
from pathlib import Path

from benchmarks.kept import FOLDER


def installed(name: str, *requirements: str) -> Path:
    """The environment's folder of commands. It is installed on first use."""
    folder = FOLDER / name
    if not (folder / "ready").exists():
        print(f"Installing {name} into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True)
        subprocess.run([folder / "bin/pip", "install", "-qq", *requirements], check=True)
        (folder / "ready").touch()
    return folder / "bin"
