"""`python -m benchmarks NAME --data FOLDER` measures afresh and prints one JSON object as its last line."""

import argparse
import importlib
import json
from pathlib import Path

NAMES = ["curation", "queries", "ingest", "push", "grounding", "quality", "scale", "dialogue", "attention"]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("name", choices=NAMES)
parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the folder of real data")
arguments = parser.parse_args()
print(json.dumps(importlib.import_module(f"benchmarks.{arguments.name}").measure(arguments.data.resolve())))
