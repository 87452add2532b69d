"""Shows the library's progress messages, warnings and errors on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from groundset.errors import GroundsetError

EXPLAINED = (GroundsetError, OSError, KeyboardInterrupt)


class _ToCurrentStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(record.getMessage(), sys.stderr)  # above any progress bar, not after it


def show_messages() -> None:
    log = logging.getLogger("groundset")
    log.handlers = [_ToCurrentStderr()]
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.getLogger().addFilter(_is_of_use)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def explain(error: BaseException) -> int:
    """Says why a command ended early, and gives its exit status."""
    if isinstance(error, KeyboardInterrupt):
        print("groundset: interrupted. Run the same command again to go on.", file=sys.stderr)
        return 130
    print(f"groundset: {error}", file=sys.stderr)
    return 1


@contextmanager
def exiting_on_errors() -> Iterator[None]:
    try:
        yield
    except EXPLAINED as error:
        sys.exit(explain(error))


def _is_of_use(record: logging.LogRecord) -> bool:
    """Importing Beam without its Google Cloud extra warns about BigQuery."""
    return "bigquery client libraries" not in record.getMessage()
