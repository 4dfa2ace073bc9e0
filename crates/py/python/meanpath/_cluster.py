"""Simulation on a Dask cluster. Dask does all the scheduling, and redoes a lost worker's jobs."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from . import _native

if TYPE_CHECKING:
    from distributed import Client

# Several jobs for each thread even out their lengths. A cluster that scales on demand may have no
# worker yet, so it gets enough jobs to grow on.
_JOBS_PER_THREAD = 4
_FEWEST_JOBS = 64


@contextmanager
def workers_on(
    client: Client, source: _native.Source
) -> Iterator[tuple[Callable[[list[bytes]], list[bytes]], int]]:
    """Yields a function from jobs to their records, and how many jobs it likes at a time."""
    token = uuid.uuid4().hex
    # Unlike scattered data, a task can be run again if the worker that holds it dies.
    shared = client.submit(bytes, source.for_workers(token), key=f"meanpath-experiment-{token}")
    running = [shared]

    def work(jobs: list[bytes]) -> list[bytes]:
        running[1:] = client.map(_simulate, jobs, source=shared, pure=False)
        records: list[bytes] = client.gather(running[1:])
        return records

    try:
        yield work, max(_JOBS_PER_THREAD * sum(client.nthreads().values()), _FEWEST_JOBS)
    finally:
        client.cancel(running)


def _simulate(job: bytes, source: bytes) -> bytes:
    return _native.work(source, job)
