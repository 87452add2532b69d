"""Downloads one large file, starting again when the transfer breaks."""

import time
from pathlib import Path, PurePosixPath

import requests
from tqdm import tqdm

ATTEMPTS = 3
PAUSE = 0.5
TIMEOUTS = (10, 300)  # to connect, and between reads: a mirror may fetch the whole file before it answers


class SourceFailed(Exception):
    """One source could not supply a model. Another may."""


def download(url: str, folder: Path) -> Path:
    target = folder / PurePosixPath(url).name
    for attempt in range(ATTEMPTS):
        time.sleep(attempt * PAUSE)
        try:
            _stream(url, target)
            return target
        except requests.HTTPError as error:
            status = error.response.status_code if error.response is not None else 0
            cause = f"HTTP {status}"
            if status < 500 and status != 429:
                break
        except requests.RequestException as error:
            # The message itself can hold a proxy's password or a signed link.
            cause = type(error).__name__
    raise SourceFailed(f"{url}: {cause}")


def _stream(url: str, target: Path) -> None:
    with requests.get(url, stream=True, timeout=TIMEOUTS) as reply:
        reply.raise_for_status()
        size = int(reply.headers.get("Content-Length", 0)) or None
        progress = tqdm(desc=target.name, total=size, unit="B", unit_scale=True, leave=False, disable=None)
        with progress, target.open("wb") as file:
            for chunk in reply.iter_content(1 << 20):
                progress.update(file.write(chunk))
