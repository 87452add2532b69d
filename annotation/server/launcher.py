"""Runs `label-studio` with the settings that it has no switch for.

This is a script for Label Studio's own interpreter, where groundset is not installed.
"""

import os
import sys
import threading
from collections.abc import Callable
from typing import Any


def refuse_tips(respond: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Django middleware. The pages ask for tips, which the server would fetch from GitHub."""
    from django.http import HttpResponseNotFound

    return lambda request: (
        HttpResponseNotFound() if request.path.startswith("/heidi-tips") else respond(request)
    )


def exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # nothing is ever written: this returns when the parent is gone
    os._exit(0)


def main() -> None:
    threading.Thread(target=exit_with_parent, daemon=True).start()

    from django.conf import settings
    from label_studio import server

    sys.path.insert(0, server.LS_PATH)
    os.environ["DJANGO_SETTINGS_MODULE"] = "label_studio.core.settings.label_studio"
    settings.MIDDLEWARE.insert(0, "__main__.refuse_tips")
    settings.DATABASES["default"]["OPTIONS"].update(
        # An annotator's submit waits for a running import instead of failing with "database is locked".
        timeout=60,
        transaction_mode="IMMEDIATE",
        init_command="PRAGMA secure_delete=ON",  # a removed post leaves no text in the database file
    )
    server.main()


if __name__ == "__main__":
    main()
