"""Simulation on a Dask cluster. Dask does all the scheduling, and redoes a lost worker's jobs."""

from __future__ import annotations

import queue
import threading
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING

from . import _native

if TYPE_CHECKING:
    from distributed import Client, Future

# Several jobs for each thread even out their lengths. A cluster that scales on demand may have no
# worker yet, so it gets enough jobs to grow on.
_JOBS_PER_THREAD = 4
_FEWEST_JOBS = 64

# How long to wait for a job before looking whether the user has interrupted.
_PATIENCE = 0.05


class Cluster:
    """Moves the bytes of one command. The native code calls it from a thread of its own."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._is_closed = False
        self._fingerprint = 0
        self._source: list[Future] = []
        self._pending: dict[Future, int] = {}
        self._done: queue.SimpleQueue[Future] = queue.SimpleQueue()

    def begin(self, fingerprint: int, source: bytes) -> int:
        """Sends the experiment, and returns how many jobs the workers like at a time."""
        with self._lock:
            self._fingerprint = fingerprint
            if not self._is_closed:
                # Unlike scattered data, a task can be run again if the worker that holds it dies.
                key = f"meanpath-experiment-{uuid.uuid4().hex}"
                self._source = [self._client.submit(bytes, source, key=key)]
        return max(_JOBS_PER_THREAD * sum(self._client.nthreads().values()), _FEWEST_JOBS)

    def submit(self, jobs: list[bytes]) -> None:
        with self._lock:
            if self._is_closed:
                return
            task = _task(_native.VERSION, self._fingerprint)
            futures = self._client.map(task, jobs, source=self._source[0], pure=False)
            self._pending = {future: position for position, future in enumerate(futures)}
        for future in futures:
            future.add_done_callback(self._done.put)

    def collect(self) -> list[tuple[int, bytes]]:
        """The position and the records of each job that is done by now, or very soon."""
        try:
            done = [self._done.get(timeout=_PATIENCE)]
        except queue.Empty:
            return []
        while not self._done.empty():
            done.append(self._done.get())
        records = self._client.gather(done)
        with self._lock:
            positions = [self._pending.pop(future) for future in done]
        return list(zip(positions, records, strict=True))

    def close(self) -> None:
        """Cancels what is left. A job that is running notices, and stops."""
        with self._lock:
            self._is_closed = True
            self._client.cancel([*self._pending, *self._source])


def _task(version: str, fingerprint: int) -> Callable[[bytes, bytes], bytes]:
    # A nested function travels as code, so that a worker of any version can say that it differs.
    def simulate(job: bytes, source: bytes) -> bytes:
        from distributed import get_worker

        import meanpath

        worker, found = get_worker(), getattr(meanpath, "__version__", "0.1.0")
        if found != version:
            raise RuntimeError(
                f"the worker {worker.address} has version {found} of meanpath, and the client has "
                f"{version}; install the same on both"
            )
        key = worker.get_current_task()

        def is_cancelled() -> bool:
            state = getattr(worker.state.tasks.get(key), "state", "cancelled")
            return state == "cancelled" or worker.status.name in ("closing", "closed")

        return meanpath._native.work(fingerprint, source, job, is_cancelled)

    return simulate
