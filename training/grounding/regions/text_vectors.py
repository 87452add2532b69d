"""The frozen text tower's vector for any word or phrase. Those of datasets are kept on disk."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

_BATCH = 128
_RECENT = 4096  # texts kept in memory, as a dialogue asks for the same ones in frame after frame


class TextVectors:
    def __init__(self, tower: Callable[[Sequence[str]], torch.Tensor], file: Path) -> None:
        self._tower = tower
        self._file = file
        self._store: sqlite3.Connection | None = None
        self._recent: dict[str, np.ndarray] = {}

    def fill(self, texts: Iterable[str]) -> None:
        if self._store is None:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._store = sqlite3.connect(self._file, timeout=600, check_same_thread=False)
            self._store.execute("CREATE TABLE IF NOT EXISTS vectors (text BLOB PRIMARY KEY, vector BLOB)")
        missing = sorted(text for text in set(texts) if self._stored(text) is None)  # like with like
        for start in tqdm(range(0, len(missing), _BATCH), "Phrases", disable=None if missing else True):
            batch = missing[start : start + _BATCH]
            rows = zip(map(_key, batch), map(bytes, self._compute(batch)), strict=True)
            with self._store:
                self._store.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    def __call__(self, texts: Sequence[str]) -> torch.Tensor:
        """Unit vectors, one to a row."""
        vectors = {text: self._stored(text) for text in dict.fromkeys(texts)}
        if missing := [text for text, vector in vectors.items() if vector is None]:
            computed = dict(zip(missing, self._compute(missing), strict=True))
            vectors |= computed
            self._recent = self._recent | computed if len(self._recent) < _RECENT else computed
        return torch.from_numpy(np.array([vectors[text] for text in texts])).float()

    def _stored(self, text: str) -> np.ndarray | None:
        if self._store is None:
            return self._recent.get(text)
        row = self._store.execute("SELECT vector FROM vectors WHERE text = ?", (_key(text),)).fetchone()
        return np.frombuffer(row[0], np.float16) if row else None

    @torch.no_grad()
    def _compute(self, texts: Sequence[str]) -> np.ndarray:
        return torch.nn.functional.normalize(self._tower(texts).float(), dim=-1).half().cpu().numpy()


def _key(text: str) -> bytes:
    """A hash, so that no post's words outlive the post here."""
    return hashlib.sha256(text.encode()).digest()[:16]
