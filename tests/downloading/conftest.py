import os
import socket
from contextlib import ExitStack

import pytest
from aiohttp.abc import AbstractResolver

from groundset import waiting
from groundset.pipeline.downloading.downloader import Downloader
from groundset.pipeline.downloading.options import DownloadOptions
from tests.downloading.server import Server


class LoopbackResolver(AbstractResolver):
    """Leads every name to this machine, so that no test can reach another."""

    async def resolve(self, host, port=0, family=socket.AF_INET):
        if host.endswith(".invalid"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        address = "127.0.0.2" if host == "inside.test" else "127.0.0.1"
        return [
            {
                "hostname": host,
                "host": address,
                "port": port,
                "family": socket.AF_INET,
                "proto": 0,
                "flags": 0,
            }
        ]

    async def close(self):
        pass


@pytest.fixture(autouse=True)
def quick_and_direct(monkeypatch):
    monkeypatch.setattr(waiting, "FIRST_BACKOFF", 0.001)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def open_downloader(tmp_path):
    """Opens a downloader on the test's one cache folder."""
    with ExitStack() as stack:

        def open_downloader(**options):
            options = DownloadOptions(**{"allow_private_hosts": True} | options)
            return stack.enter_context(Downloader(tmp_path / "cache", options, resolver=LoopbackResolver()))

        yield open_downloader


@pytest.fixture
def downloader(open_downloader):
    return open_downloader()
