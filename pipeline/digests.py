"""Names things by their content."""

import hashlib

import msgspec


def digest(*values: object) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(values)).digest()
