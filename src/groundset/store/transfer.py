"""Downloads one large file, starting again when the transfer breaks."""

import logging
import re
import time
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import requests
from tqdm import tqdm

from groundset.waiting import retry_after

log = logging.getLogger(__name__)

ATTEMPTS = 3
PAUSE = 0.5
LONGEST_PAUSE = 330  # Hugging Face counts requests over five minutes
TIMEOUTS = (10, 300)  # to connect, and between reads: a mirror may fetch the whole file before it answers


class SourceFailed(Exception):
    """One source could not supply a model. Another may."""


def download(url: str, folder: Path, token: str = "") -> Path:
    target = folder / PurePosixPath(url).name
    asked = 0.0
    for attempt in range(ATTEMPTS):
        if asked:
            log.info("Waiting %.0f s for %s, as its server asks", asked, target.name)
        time.sleep(max(attempt * PAUSE, asked))
        try:
            _stream(url, target, token)
            return target
        except requests.HTTPError as error:
            assert error.response is not None
            status, asked = error.response.status_code, _requested_pause(error.response.headers)
            cause = f"HTTP {status}"
            if (status < 500 and status != 429) or asked > LONGEST_PAUSE:
                break
        except requests.RequestException as error:
            # The message itself can hold a proxy's password or a signed link.
            cause = type(error).__name__
    raise SourceFailed(f"{url}: {cause}")


def _requested_pause(headers: Mapping[str, str]) -> float:
    """Hugging Face gives it as `RateLimit: "resolvers";r=0;t=55`."""
    reset = re.search(r";\s*r=0;\s*t=(\d+)", headers.get("RateLimit", ""))
    return retry_after(headers) or (float(reset[1]) if reset else 0.0)


def _stream(url: str, target: Path, token: str) -> None:
    headers = {"Authorization": f"Bearer {token}"} if token else {}  # dropped on a redirect to another host
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUTS) as reply:
        reply.raise_for_status()
        size = int(reply.headers.get("Content-Length", 0)) or None
        progress = tqdm(desc=target.name, total=size, unit="B", unit_scale=True, leave=False, disable=None)
        with progress, target.open("wb") as file:
            for chunk in reply.iter_content(1 << 20):
                progress.update(file.write(chunk))
