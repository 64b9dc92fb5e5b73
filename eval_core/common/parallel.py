"""Work on all cores. NumPy, polars and DuckDB release the interpreter lock, so threads are enough."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Task = TypeVar("Task")
Done = TypeVar("Done")

# Each worker holds a batch in memory.
_MOST_WORKERS = 8


def in_parallel(
    work: Callable[[Task], Done], tasks: Iterable[Task], most: int = _MOST_WORKERS
) -> Iterator[Done]:
    """Results in order. Unlike `Executor.map`, it takes a task only when a worker will soon be free."""
    workers = max(1, min(most, _MOST_WORKERS, pl.thread_pool_size()))
    if workers == 1:
        yield from map(work, tasks)
        return
    pool = ThreadPoolExecutor(workers)
    running: deque[Future[Done]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
