"""Shows the library's progress messages and warnings on standard error."""

import logging
import sys


class _ToCurrentStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def show_messages() -> None:
    log = logging.getLogger("groundset")
    log.handlers = [_ToCurrentStderr()]
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.getLogger().addFilter(_is_of_use)


def _is_of_use(record: logging.LogRecord) -> bool:
    """Importing Beam without its Google Cloud extra warns about BigQuery."""
    return "bigquery client libraries" not in record.getMessage()
