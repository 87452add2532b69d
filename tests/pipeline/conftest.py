import shutil

import pytest

from groundset.filters.cascade import Cascade
from tests.pipeline.runs import curate


@pytest.fixture(scope="session")
def sample_run(sample, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    assert curate(sample, run) == 0
    return run


@pytest.fixture
def own_sample(sample, tmp_path):
    """A copy of the sample that a test may change."""
    return shutil.copytree(sample.parent, tmp_path / "input") / sample.name


@pytest.fixture
def measured(monkeypatch):
    """The size of each image that reaches the models."""
    sizes, judge = [], Cascade.judge

    def recorded(self, readings, image, sensitive):
        return judge(self, readings, lambda: sizes.append(image().size) or image(), sensitive)

    monkeypatch.setattr(Cascade, "judge", recorded)
    return sizes
