"""Work on all cores. NumPy, polars and DuckDB release the interpreter lock, so threads are enough."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import polars as pl

Job = TypeVar("Job")
Result = TypeVar("Result")

# Each worker holds a batch in memory.
_MOST_WORKERS = 8
# Once it has freed a block this large, glibc reuses smaller ones instead of asking the system for each anew.
# That spares every batch thousands of page faults. The block itself is never touched, and so costs nothing.
_LARGEST_REUSED_BYTES = 31 << 20


def in_parallel(
    work: Callable[[Job], Result], jobs: Iterable[Job], most: int = _MOST_WORKERS
) -> Iterator[Result]:
    """Yield each job's result, in order. Unlike `Executor.map`, it takes a job only as a worker comes free."""
    workers = max(1, min(most, _MOST_WORKERS, pl.thread_pool_size()))
    if workers == 1:
        yield from map(work, jobs)
        return
    np.empty(_LARGEST_REUSED_BYTES, dtype=np.uint8)
    pool = ThreadPoolExecutor(workers)
    running: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
