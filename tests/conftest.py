import logging
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from groundset.sample import write_sample
from tests.weights import use_test_weights

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED = Path(os.environ.get("GROUNDSET_TEST_DATA", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference results, which cannot be redistributed."""
    if not (SHARED / "data").is_dir():
        pytest.skip(f"the real data is not at {SHARED}")
    return SHARED


@pytest.fixture(scope="module")  # Playwright holds the event loop, which other tests need
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def caplog(caplog, monkeypatch):
    """Any command that an earlier test ran has turned the library's messages away from the root logger."""
    monkeypatch.setattr(logging.getLogger("groundset"), "propagate", True)
    return caplog


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The bundled sample's file of posts."""
    return write_sample(tmp_path_factory.mktemp("sample"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each folder's tests stay in one process, since they share servers and runs."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


def pytest_sessionstart():
    use_test_weights()
