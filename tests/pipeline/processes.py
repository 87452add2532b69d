"""Runs in processes of their own, which can be killed. They are forked from one that has the imports."""

import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.pipeline import crawls

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__])


def start(posts, output, *flags, stop=None):
    """`stop` is a signal, and the number of the file operation before which the process gets it."""
    process = _FORKS.Process(target=_run, args=(posts, output, flags, stop, dict(os.environ)))
    process.start()
    return process


def finish(*arguments, **options):
    process = start(*arguments, **options)
    process.join(120)
    process.kill()
    return process.exitcode


def _run(posts, output, flags, stop, environment):
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    operations, (stop_signal, last) = itertools.count(1), stop or (None, None)

    def count(event, arguments):
        changes = event in ("os.rename", "os.remove") or (event == "open" and arguments[1] in ("w", "wb"))
        is_ours = (
            changes and str(arguments[0]).startswith(str(output)) and "progress" not in str(arguments[0])
        )
        if is_ours and next(operations) == last:
            os.kill(os.getpid(), stop_signal)

    sys.addaudithook(count)
    status = crawls.run(posts, output, *flags)
    if log := os.environ.get("OPERATIONS_LOG"):
        Path(log).write_text(str(next(operations)))
    sys.exit(status)


def fill_growing_disk(posts, disk, copy):
    """Runs until the disk, which is given a little more room each time, is large enough."""
    for kilobytes in range(64, 4096, 128):
        action = "remount," * (kilobytes > 64)
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"{action}size={kilobytes}k", "tmpfs", disk], check=True
        )
        if (status := crawls.run(posts, f"{disk}/run")) != 1:
            subprocess.run(["cp", "-r", f"{disk}/run", copy], check=True)
            sys.exit(status)
        for kind in ("decisions", "samples"):
            crawls.table(f"{disk}/run", kind)
    sys.exit("the run never fitted")


if __name__ == "__main__":
    fill_growing_disk(*sys.argv[1:])
