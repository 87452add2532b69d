import pytest

from groundset.cli.main import main
from groundset.files import cache_folder
from groundset.store.assets import models_folder
from tests.training.grounding.builders import write_owl, write_squares


@pytest.fixture(scope="package", autouse=True)
def _empty_feature_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GROUNDSET_MODELS", str(models_folder()))
        (converted := cache_folder() / "converted").mkdir(parents=True, exist_ok=True)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        if not cache_folder().exists():  # only Linux heeds that variable
            cache_folder().mkdir()
            (cache_folder() / "converted").symlink_to(converted)
        yield


@pytest.fixture(scope="package")
def small_owl(tmp_path_factory):
    return write_owl(tmp_path_factory.mktemp("owl"))


@pytest.fixture(scope="package")
def dataset(tmp_path_factory):
    return write_squares(tmp_path_factory.mktemp("squares"))


@pytest.fixture(scope="package")
def training(dataset, small_owl):
    """The arguments of a quick run, but for its output."""
    small = "--image-side 96 --width 32 --depth 1 --engine torch --device cpu --workers 1 --batch-size 8"
    return ["train-grounder", str(dataset), "--detector", str(small_owl), *small.split()]


@pytest.fixture(scope="package")
def checkpoint(training, tmp_path_factory):
    folder = tmp_path_factory.mktemp("grounder")
    assert main([*training, "--epochs", "8", "--learning-rate", "0.01", "--output", str(folder)]) == 0
    return folder
