"""Work on all cores. NumPy, polars and DuckDB release the interpreter lock, so threads are enough."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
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
_idle_pools: dict[int, list[ThreadPoolExecutor]] = defaultdict(list)  # by their number of workers
if hasattr(os, "register_at_fork"):  # A forked process has none of their threads.
    os.register_at_fork(after_in_child=_idle_pools.clear)


def in_parallel(
    work: Callable[[Job], Result], jobs: Iterable[Job], most: int = _MOST_WORKERS
) -> Generator[Result, None, None]:
    """Yield each job's result, in order. Unlike `Executor.map`, it takes a job only as a worker comes free."""
    workers = max(1, min(most, _MOST_WORKERS, pl.thread_pool_size()))
    if workers == 1:
        yield from map(work, jobs)
        return
    np.empty(_LARGEST_REUSED_BYTES, dtype=np.uint8)
    pool = _take_pool(workers)
    running: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > workers:
                wait([running[0]])
                yield running.popleft().result()
        while running:
            wait([running[0]])
            yield running.popleft().result()
    finally:
        wait([future for future in running if not future.cancel()])
        _idle_pools[workers].append(pool)


def _take_pool(workers: int) -> ThreadPoolExecutor:
    """Reuse idle threads. The memory that a thread has freed serves mostly itself, so new ones would hoard more."""
    try:
        return _idle_pools[workers].pop()
    except IndexError:
        return ThreadPoolExecutor(workers)
