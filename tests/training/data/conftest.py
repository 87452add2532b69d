import pytest

from tests.training.data.builders import load, write_refcoco


@pytest.fixture
def refcoco(tmp_path):
    return write_refcoco(tmp_path)


@pytest.fixture(scope="session")
def real_refcoco(shared):
    return load(shared / "data" / "refcoco")
