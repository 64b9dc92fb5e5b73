"""How the steps of a run are called. The flows override the `_call` methods to make Prefect tasks of them."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, TypeVar

from eval_core.common.parallel import in_parallel
from eval_core.common.sqlfiles import Connection
from eval_core.pipeline import progress

Done = TypeVar("Done")
Job = TypeVar("Job")
Whole = TypeVar("Whole")


class Steps:
    """Calls each step in this process, shows its progress and times it."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)

    def run(
        self,
        label: str,
        step: Callable[..., Done],
        *arguments: Any,
        watch: Connection | None = None,
        retry: bool = False,
    ) -> Done:
        """Call one step.

        With `watch`, progress is that of the query which the connection is running. `retry` says that the step
        is safe to repeat after a fault of the machine, which one inside the store's transaction is not.
        """
        with self._timed(step), progress.step(label, watch=watch):
            return self._call(label, step, arguments, retry)

    def run_group(self, label: str, steps: Callable[..., Done], *arguments: Any) -> Done:
        """Call a function that opens the store and runs other steps. A retry repeats it as a whole."""
        return self._call(label, steps, arguments, retry=True)

    def run_batches(
        self,
        label: str,
        step: Callable[[Job, int], Done],
        job: Job,
        batches: int,
        workers: int,
        combine: Callable[[Iterator[Done]], Whole],
    ) -> Whole:
        """Call `step(job, number)` for each batch, with at most `workers` at a time on this machine.

        `combine` takes their results in order, while later batches are still at work.
        """
        with self._timed(step), progress.step(label, total=batches) as advance:

            def shown(results: Iterator[Done]) -> Iterator[Done]:
                for result in results:
                    advance()
                    yield result

            return self._call_batches(
                label, step, job, batches, workers, lambda results: combine(shown(results))
            )

    def take_timings(self) -> dict[str, float]:
        """Return the seconds spent in each step since this was last called."""
        seconds = self._seconds
        self._seconds = defaultdict(float)
        return {name: round(value, 3) for name, value in seconds.items()}

    def _call(self, label: str, step: Callable[..., Done], arguments: tuple[Any, ...], retry: bool) -> Done:
        return step(*arguments)

    def _call_batches(
        self,
        label: str,
        step: Callable[[Job, int], Done],
        job: Job,
        batches: int,
        workers: int,
        combine: Callable[[Iterator[Done]], Whole],
    ) -> Whole:
        with closing(in_parallel(partial(step, job), range(batches), most=min(workers, batches))) as results:
            return combine(results)

    @contextmanager
    def _timed(self, step: Callable[..., Any]) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._seconds[step.__name__] += time.perf_counter() - started
