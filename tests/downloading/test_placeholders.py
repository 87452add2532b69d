import hashlib

import pytest

from groundset.errors import GroundsetError, Rejection
from groundset.files import file_sha256
from groundset.pipeline.downloading.options import DownloadOptions
from groundset.pipeline.downloading.placeholders import Placeholders
from tests.downloading.server import Reply, picture, redirect

NOTICE = picture("PNG", "grey")


@pytest.mark.parametrize("given_as", ["file", "hash"])
def test_one_notice_behind_three_urls_is_rejected_each_time(server, downloader, tmp_path, given_as):
    (tmp_path / "notice.png").write_bytes(NOTICE)
    given = {"file": str(tmp_path / "notice.png"), "hash": hashlib.sha256(NOTICE).hexdigest().upper()}
    placeholders = Placeholders(DownloadOptions(placeholders=(given[given_as],)))
    server.routes |= {"*": Reply(NOTICE), "/photo": Reply(picture())}

    placeholders.check(file_sha256(downloader.fetch(server.url("/photo")).result()))
    for path in ("/a", "/b", "/c"):
        with pytest.raises(Rejection) as caught:
            placeholders.check(file_sha256(downloader.fetch(server.url(path)).result()))
        assert caught.value.reason == "placeholder"


@pytest.mark.parametrize(
    ("address", "removed"),
    [
        ("i.imgur.com/removed.png", True),
        ("s.yimg.com/pw/images/en-us/photo_unavailable.png", True),
        ("photos.test/removed.png", False),
    ],
)
def test_a_redirect_to_a_hosts_notice_is_recognised(server, downloader, address, removed):
    host, path = address.split("/", 1)  # the tests' resolver leads every name to this server
    server.routes |= {"/image": redirect(f"http://{host}:{server.port}/{path}"), "*": Reply(NOTICE)}
    failure = downloader.fetch(server.url("/image")).exception()
    assert failure.reason == "placeholder" if removed else failure is None


def test_a_placeholder_that_is_neither_file_nor_hash_is_an_error():
    with pytest.raises(GroundsetError, match="'abc123' is neither"):
        Placeholders(DownloadOptions(placeholders=("abc123",)))
