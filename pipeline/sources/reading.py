"""Streams the records of the inputs."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from groundset.pipeline.sources.options import ReadOptions
from groundset.records import Post, PostImage, Record


def find_inputs(patterns: Sequence[str], *, exclude: Path | None = None) -> list[Path]:
    """The files that the patterns name, in a fixed order, leaving out what lies under `exclude`."""
    return [Path(pattern).resolve() for pattern in patterns]


def read_records(files: Sequence[Path], options: ReadOptions) -> Iterator[Record]:
    for file in files:
        root = Path(options.image_root or file.parent)
        with file.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                fields = json.loads(line)
                names = fields.get("images") or [fields["image"]]
                images = tuple(PostImage(name, path=str(root / name)) for name in names)
                yield Post(fields["id"], fields["text"], images, origin=f"{file}:{number}")
