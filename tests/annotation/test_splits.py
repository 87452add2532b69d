import tempfile
from collections import Counter
from functools import cache
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from groundset.annotated import AnnotatedSample, StoredImage
from groundset.splits import WITHHELD, SplitLedger
from tests.annotation.builders import encoded, picture


@cache
def version(seed, copy=0):
    """The picture itself, or a smaller and more compressed copy."""
    return encoded(picture(seed).resize((320 - 50 * copy, 240 - 37 * copy)), quality=90 - 20 * copy)


def assigned(folder, samples, splits=None):
    """Adds samples, each a name with its post and image, as one pull would."""
    ledger = SplitLedger(folder)
    for name, (post, image) in samples.items():
        described = {"sample_id": name, "post_id": post, "split": (splits or {}).get(name), "source": "posts"}
        ledger.add(
            AnnotatedSample(queries=(), image=StoredImage(image, name), width=1, height=1, **described)
        )
    ledger.assign()
    return {name: ledger[name] for name in samples}


def test_the_shares_are_near_80_10_10(tmp_path):
    counts = Counter(
        assigned(tmp_path, {str(number): (str(number), None) for number in range(4000)}).values()
    )
    assert [counts[split] / 4000 for split in ("train", "val", "test")] == pytest.approx(
        [0.8, 0.1, 0.1], abs=0.02
    )


def test_a_later_post_that_bridges_two_splits_is_withheld(tmp_path):
    assigned(tmp_path, {"a": ("1", version(1)), "b": ("2", version(2))}, {"a": "train", "b": "test"})
    bridge = {"a again": ("3", version(1, 1)), "b again": ("3", version(2, 2))}
    assert set(assigned(tmp_path, bridge).values()) == {WITHHELD}
    later = {
        "a": ("1", version(1)),
        "b": ("2", version(2)),
        "b once more": ("4", version(2, 3)),
        "c": ("3", version(3)),
    }
    assert assigned(tmp_path, later) == {"a": "train", "b": "test", "b once more": "test", "c": WITHHELD}


@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12), st.integers(0, 3)), max_size=6), max_size=5
    )
)
def test_as_the_set_grows_nothing_moves_and_nothing_leaks(pulls):
    seen, splits = [], {}
    with tempfile.TemporaryDirectory() as folder:
        for arrivals in pulls:
            seen += arrivals
            now = assigned(Path(folder), {str(entry): (str(entry[0]), version(*entry[1:])) for entry in seen})
            assert splits.items() <= now.items()
            splits = now
    for one, other in combinations(seen, 2):
        if one[0] == other[0] or one[1] == other[1]:
            assert len({splits[str(one)], splits[str(other)]} - {WITHHELD}) <= 1


def test_copies_of_real_photos_follow_their_originals(shared, tmp_path):
    paths = sorted((shared / "data/coco/images").glob("*.jpg"))[:100]
    originals = assigned(tmp_path, {path.name: (path.name, path.read_bytes()) for path in paths})
    copies = {
        f"copy of {path.name}": (
            f"repost of {path.name}",
            encoded(Image.open(path).convert("RGB").reduce(3), quality=30),
        )
        for path in paths
    }
    assert list(assigned(tmp_path, copies).values()) == list(originals.values())
    assert set(originals.values()) == {"train", "val", "test"}
