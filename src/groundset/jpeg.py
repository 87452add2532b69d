"""Removes the metadata of a JPEG file without touching its pixels."""

import re

# Inside compressed data, 0xFF is followed by a stuffed zero, a restart marker or more padding.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_START, _END = b"\xff\xd8", b"\xff\xd9"
_JFIF, _ADOBE, _COMMENT = 0xE0, 0xEE, 0xFE
_APPLICATION_DATA = range(0xE0, 0xF0)
_SCAN = 0xDA
# Baseline, extended and progressive frames, and their tables. Browsers show no other kind of JPEG.
_PICTURE_DATA = {0xC0, 0xC1, 0xC2, 0xC4, 0xDB, 0xDD, _SCAN}
_BARE_JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"


def strip_metadata(data: bytes) -> bytes | None:
    """The first picture alone, or None if the file is cut short or of a kind that browsers do not show."""
    kept = [_START]
    marker = _MARKER.search(data, len(_START))
    while marker and marker[0] != _END:
        start, kind = marker.start(), marker[0][1]
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        marker = _MARKER.search(data, end)
        if kind == _SCAN and marker:
            end = marker.start()
        if kind in _PICTURE_DATA:
            kept.append(data[start:end])
        # The JFIF and Adobe headers tell a decoder which colour space the samples are in.
        elif kind == _JFIF and data.startswith(b"JFIF\x00", start + 4):
            kept.append(_BARE_JFIF)
        elif kind == _ADOBE and data.startswith(b"Adobe", start + 4) and end - start >= 16:
            kept.append(b"\xff\xee\x00\x0e" + data[start + 4 : start + 16])
        elif kind not in _APPLICATION_DATA and kind != _COMMENT:
            return None
    return b"".join([*kept, _END]) if marker else None
