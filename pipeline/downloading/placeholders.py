"""The pictures that hosts serve in place of a removed image."""

import re
from pathlib import Path

from groundset.errors import GroundsetError, Rejection
from groundset.files import file_sha256
from groundset.pipeline.downloading.options import DownloadOptions

_KNOWN = {
    "9b5936f4006146e4e1e9025b474c02863c0b5614132ad40db4b925a10e8bfbb9": "Imgur's removed.png",
}

_NOTICE_ADDRESS = re.compile(
    r"""
      ([^/]+\.)?imgur\.com/removed\.png
    | ([^/]+\.)?(yimg|flickr|staticflickr)\.com/(.*/)?photo_unavailable\w*\.\w+
    """,
    re.VERBOSE,
)


class Placeholders:
    def __init__(self, options: DownloadOptions) -> None:
        self._names = _KNOWN | {_sha256_of(given): given for given in options.placeholders}
        self.hashes = sorted(self._names)

    def check(self, sha256: str) -> None:
        if sha256 in self._names:
            raise Rejection("placeholder", f"the image is a known placeholder: {self._names[sha256]}")


def check_address(host: str, path: str) -> None:
    """Rejects the address to which a host redirects requests for removed images."""
    if _NOTICE_ADDRESS.fullmatch(host + path):
        raise Rejection("placeholder", f"the image was removed: its address leads to {host}{path}")


def _sha256_of(given: str) -> str:
    if re.fullmatch(r"[0-9a-fA-F]{64}", given):
        return given.lower()
    try:
        return file_sha256(Path(given).expanduser())
    except OSError as error:
        raise GroundsetError(
            f"--placeholders takes an image file or its SHA-256, but {given!r} is neither: {error.strerror}."
        ) from None
