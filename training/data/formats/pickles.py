"""Reads pickles of plain data. Any other pickle could run code, and is refused."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from groundset.errors import GroundsetError

_NUMBER_CODES = ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "b1")


class _NumberType:
    """Stands in for a NumPy dtype, so that NumPy's own unpickling never sees the file. SMD4FVG has them."""

    def __init__(self, code: str, *_flags: object) -> None:
        if code not in _NUMBER_CODES:
            raise pickle.UnpicklingError(f"it holds NumPy values of type {code}, which are not plain numbers")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _number(kind: _NumberType, data: bytes) -> Any:
    return np.frombuffer(data, kind.dtype).item()


_STAND_INS = {
    "numpy.dtype": _NumberType,
    "numpy.core.multiarray.scalar": _number,
    "numpy._core.multiarray.scalar": _number,
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if stand_in := _STAND_INS.get(f"{module}.{name}"):
            return stand_in
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only plain data is safe to load")


def read_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return _PlainUnpickler(file, encoding="utf-8").load()
        except Exception as error:  # a damaged pickle raises many kinds
            raise GroundsetError(f"{path} cannot be read as a pickle: {error}") from None
