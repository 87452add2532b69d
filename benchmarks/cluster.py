"""A real Dask scheduler and one-core workers, on loopback."""

import os
from contextlib import contextmanager

from distributed import Client, LocalCluster

RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"


@contextmanager
def dask_cluster(workers):
    """Yields a client. A worker that dies is started again, as `dask worker` would do."""
    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def runner_flags(client):
    return [f"--runner={RUNNER}", f"--dask_client_address={client.scheduler.address}", "--workers=1"]


def pin_to_cores(client):
    for address, core in zip(client.nthreads(), sorted(os.sched_getaffinity(0)), strict=False):
        client.run(_pin_threads, core, workers=[address])


def _pin_threads(core):
    for thread in os.listdir("/proc/self/task"):  # noqa: PTH208
        os.sched_setaffinity(int(thread), {core})
