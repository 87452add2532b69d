"""Times a command, and finds its peak memory."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass

# A child inherits its parent's peak, so a parent that is as small as Python gets starts the command.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss], file=file)
sys.exit(bool(status))
"""
_MEMORY_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass
class Measured:
    seconds: float
    cpu_seconds: float
    peak_gb: float
    output: str


def timed(command: list, env: dict[str, str] | None = None) -> Measured:
    with tempfile.NamedTemporaryFile() as figures:
        launch = [sys.executable, "-IS", "-c", _LAUNCHER, figures.name, *command]
        done = subprocess.run(launch, stdout=subprocess.PIPE, text=True, env=env, check=False)
        if done.returncode:
            raise SystemExit(f"{command} failed")
        seconds, cpu_seconds, peak = json.load(figures)
    return Measured(seconds, cpu_seconds, peak * _MEMORY_UNIT / 1e9, done.stdout)
