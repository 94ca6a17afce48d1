"""Runs jobs side by side. Each thread only waits for a compile worker."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from zluda_py.errors import CudaError

Job = TypeVar("Job")
Result = TypeVar("Result")


def as_finished(
    work: Callable[[Job], Result], jobs: Sequence[Job], threads: int
) -> Iterator[tuple[Job, Result | CudaError]]:
    """Not an executor, whose threads would hold up an exit on Ctrl-C. The workers end when we do."""
    waiting = deque(jobs)
    finished: queue.SimpleQueue[tuple[Job, Result | CudaError] | BaseException] = queue.SimpleQueue()

    def attempt(job: Job) -> tuple[Job, Result | CudaError] | BaseException:
        try:
            return job, work(job)
        except CudaError as error:
            return job, error
        except BaseException as bug:
            return bug

    def serve() -> None:
        while True:
            try:
                job = waiting.popleft()
            except IndexError:
                return
            finished.put(attempt(job))

    try:
        for _ in range(min(threads, len(jobs))):
            threading.Thread(target=serve, daemon=True).start()
        for _ in jobs:
            if isinstance(result := _next(finished), BaseException):
                raise result
            yield result
    finally:
        waiting.clear()


def _next(finished: "queue.SimpleQueue[Result]") -> Result:
    """Wakes now and then, because a signal that another thread takes does not end a wait."""
    while True:
        try:
            return finished.get(timeout=0.2)
        except queue.Empty:
            pass
