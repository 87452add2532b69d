import json

import pytest

from groundset.pipeline.sources.options import ReadOptions
from groundset.pipeline.sources.reading import find_inputs, read_records


@pytest.fixture(scope="session")
def read_paths():
    def read_paths(*paths, **options):
        options = ReadOptions(**options)
        return list(read_records(find_inputs([str(path) for path in paths], options=options), options))

    return read_paths


@pytest.fixture(scope="session")
def read(tmp_path_factory, read_paths):
    """Reads bytes, text, or a list of values as JSON Lines, from a file whose name gives nothing away."""
    path = tmp_path_factory.mktemp("input") / "posts"

    def read(content, **options):
        if isinstance(content, list):
            content = "".join(json.dumps(value) + "\n" for value in content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_paths(path, **options)

    return read


@pytest.fixture(scope="session")
def gist(read):
    """As `read`, with a post as (id, text, image names...) and a bad record as its reason."""

    def gist(content, **options):
        return [
            getattr(record, "reason", None)
            or (record.id, record.text, *(image.name for image in record.images))
            for record in read(content, **options)
        ]

    return gist
