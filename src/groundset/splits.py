"""Train, val and test splits that keep related samples together and never move one.

Samples are related when they share a post or look alike. No function of a sample alone can honour that,
since a later sample may relate two earlier ones, so each assignment is recorded and is final.
"""

import hashlib
import io
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet
from scipy.fft import dctn

from groundset.annotated import AnnotatedSample
from groundset.errors import GroundsetError
from groundset.files import write_atomically
from groundset.removals import post_key

SHARES = {"train": 0.8, "val": 0.1, "test": 0.1}
WITHHELD = "withheld"
"""The split of a sample that is related to two splits, and would leak whichever it joined."""

LOOKALIKE_BITS = 48  # of 256; among real photos, copies differed in up to 23 and strangers in 72 or more


def fingerprint(image: bytes) -> bytes:
    """A 256-bit perceptual hash. With the usual 64 bits, chance matches would chain a large set together."""
    grey = Image.open(io.BytesIO(image)).convert("L").resize((64, 64), Image.Resampling.LANCZOS)
    frequencies = dctn(np.asarray(grey, np.float64), norm="ortho")[:16, :16]
    # The margin keeps compression noise from deciding the bits of plain or symmetric pictures.
    return np.packbits(frequencies > np.median(frequencies) + 1).tobytes()


class _Entry(msgspec.Struct):
    group: str  # the post's key
    fingerprint: bytes | None = None
    split: str | None = None


class _Record(msgspec.Struct):
    version: Literal[1]
    samples: dict[str, _Entry]


class SplitLedger:
    """Every assignment that a dataset has made. `add` the samples, then `assign`, then look them up."""

    def __init__(self, dataset: Path) -> None:
        self._path = dataset / "splits.json"
        self._entries: dict[str, _Entry] = {}
        if self._path.exists():
            try:
                self._entries = msgspec.json.decode(self._path.read_bytes(), type=_Record).samples
            except msgspec.DecodeError as error:
                raise GroundsetError(f"{self._path} is damaged or from a later release: {error}") from None

    def __getitem__(self, sample_id: str) -> str | None:
        return self._entries[sample_id].split

    def add(self, sample: AnnotatedSample) -> None:
        """A sample that is new to the ledger keeps the split that it comes with, if any."""
        fresh = _Entry(post_key(sample.post_id or sample.sample_id), split=sample.split)
        entry = self._entries.setdefault(sample.sample_id, fresh)
        if entry.fingerprint is None and sample.image.bytes:
            entry.fingerprint = fingerprint(sample.image.bytes)

    def assign(self) -> None:
        """Gives each family of related new samples the split of its earlier relatives, or a hashed one."""
        entries = list(self._entries.values())
        families = DisjointSet(index for index, entry in enumerate(entries) if entry.split is None)
        inherited: dict[int, set[str]] = defaultdict(set)
        for new, other in _relations(entries):
            if settled := entries[other].split:
                inherited[new].add(settled)
            else:
                families.merge(new, other)
        for family in families.subsets():
            splits = {split for index in family for split in inherited[index]}
            if not splits:
                split = _hashed_split(min(entries[index].group for index in family))
            else:
                used = splits - {WITHHELD}
                split = used.pop() if len(used) == 1 else WITHHELD
            for index in family:
                entries[index].split = split
        self._save()

    def forget(self, post_keys: set[str]) -> None:
        self._entries = {name: entry for name, entry in self._entries.items() if entry.group not in post_keys}
        self._save()

    def _save(self) -> None:
        write_atomically(self._path, msgspec.json.encode(_Record(1, self._entries)))


def _relations(entries: list[_Entry]) -> Iterator[tuple[int, int]]:
    """Pairs each entry that has no split with every entry of the same post or the same look."""
    posts = defaultdict(list)
    for index, entry in enumerate(entries):
        posts[entry.group].append(index)
    pictured = np.flatnonzero([entry.fingerprint is not None for entry in entries])
    prints = b"".join(entry.fingerprint or b"" for entry in entries)
    words = np.frombuffer(prints, np.uint64).reshape(-1, 4).T.copy()
    for index, entry in enumerate(entries):
        if entry.split is not None:
            continue
        yield from ((index, other) for other in posts[entry.group])
        if entry.fingerprint:
            differing = np.bitwise_count(words ^ np.frombuffer(entry.fingerprint, np.uint64)[:, None])
            alike = pictured[differing.sum(axis=0, dtype=np.uint16) <= LOOKALIKE_BITS]
            yield from ((index, other) for other in alike.tolist())


def hashed_share(key: str) -> float:
    """A fixed and evenly spread place from 0 to 1."""
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48


def _hashed_split(key: str) -> str:
    position = hashed_share(f"split/{key}")
    return list(SHARES)[np.searchsorted(np.cumsum(list(SHARES.values())), position)]
