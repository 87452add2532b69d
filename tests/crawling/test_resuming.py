import random
import subprocess
import sys
import threading

import pytest

from tests.downloading.server import Reply


def test_a_higher_limit_goes_on_where_the_last_crawl_stopped(site):
    assert site.crawl("dog", limit=15) == 0
    assert 15 <= len(site.stored()) < len(site.expected("dog"))
    assert site.crawl("dog", "cat") == 0
    assert site.stored() == site.expected("dog", "cat")

    site.server.requests.clear()
    assert site.crawl("dog", "cat") == 0
    assert not site.server.requests


def test_an_outage_loses_nothing(site, capsys):
    site.server.routes["*"] = [site.answer, site.answer, Reply(status=503)]
    assert site.crawl("dog", "cat") == 1
    assert "HTTP 503" in capsys.readouterr().err
    site.server.routes["*"] = site.answer
    assert site.crawl("dog", "cat") == 0
    assert site.stored() == site.expected("dog", "cat")


def test_a_write_cut_at_any_byte_loses_and_repeats_nothing(site):
    site.crawl("dog", limit=15)
    state_file = site.folder / f".{site.service}.state"
    early_state, early_size = state_file.read_bytes(), site.file.stat().st_size
    site.crawl("dog")
    whole = site.file.read_bytes()
    for cut in [len(whole), len(whole) - 1, *random.Random(0).sample(range(early_size, len(whole)), 3)]:
        state_file.write_bytes(early_state)
        site.file.write_bytes(whole[:cut])
        assert site.crawl("dog") == 0
        assert site.stored() == site.expected("dog")


@pytest.mark.parametrize("service", ["mastodon"])
def test_a_second_crawl_is_kept_out_until_the_first_is_killed(site, capsys):
    stalled = threading.Event()
    site.interject(lambda request: stalled.set() or site.server.hang(request), after=2)
    with subprocess.Popen([sys.executable, "-m", "groundset", *site.arguments("dog")]) as first:
        status = stalled.wait(60) and site.crawl("dog")
        first.kill()
    assert status == 1
    assert "Another crawl" in capsys.readouterr().err
    assert site.crawl("dog") == 0
    assert site.stored() == site.expected("dog")


@pytest.mark.parametrize("service", ["mastodon"])
@pytest.mark.parametrize(
    ("name", "change", "complaint"),
    [
        (".mastodon.state", None, "has no .mastodon.state"),
        (".mastodon.state", lambda state: state[:9], "cannot be read"),
        (".mastodon.state", lambda state: state.replace(b'"format":1', b'"format":2'), "format 2"),
        (".mastodon.state", lambda state: state.replace(b"127.0.0.1", b"other.test"), "crawled from"),
        ("mastodon.jsonl", lambda posts: posts[:-9], "shortened"),
        ("mastodon.jsonl", lambda posts: b"notes\n" + posts, "line 1"),
    ],
)
def test_a_file_that_is_not_as_the_crawl_left_it_is_not_touched(site, capsys, name, change, complaint):
    site.crawl("dog", limit=5)
    changed = site.folder / name
    if change:
        changed.write_bytes(change(changed.read_bytes()))
    else:
        changed.unlink()
    before = site.file.read_bytes()
    assert site.crawl("cat") == 1
    assert complaint in capsys.readouterr().err
    assert site.file.read_bytes() == before
