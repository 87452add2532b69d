"""How long to wait before asking a server again."""

import random
import time
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime

FIRST_BACKOFF = 1.0
LONGEST_BACKOFF = 60.0


def backoff(failures: int) -> float:
    """Seconds that double with each failure, spread out so that those who wait do not return together."""
    return min(FIRST_BACKOFF * 2 ** (failures - 1), LONGEST_BACKOFF) * random.uniform(1, 1.5)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a reply's Retry-After asks for, as a number or as a date."""
    value = headers.get("Retry-After", "").strip()
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return float(value)
    moment = _http_date(value)
    return None if moment is None else seconds_until(moment, headers)


def seconds_until(moment: float, headers: Mapping[str, str]) -> float:
    """Counts from the reply's Date, since the server's clock may differ from this machine's."""
    return max(0.0, moment - (_http_date(headers.get("Date", "")) or time.time()))


def _http_date(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
