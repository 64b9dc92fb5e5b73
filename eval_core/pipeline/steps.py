"""How the steps of a run are called. The flows override the `_call` methods to make Prefect tasks of them."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from eval_core.common.parallel import in_parallel
from eval_core.common.sqlfiles import Connection
from eval_core.pipeline import progress

Done = TypeVar("Done")
Job = TypeVar("Job")
Advance = Callable[[], None]  # tells the display that one more batch is done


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
        self, label: str, step: Callable[[Job, int], None], job: Job, batches: int, workers: int
    ) -> None:
        """Call `step(job, number)` for each batch, with at most `workers` at a time on this machine."""
        with self._timed(step), progress.step(label, total=batches) as advance:
            self._call_batches(label, step, job, batches, workers, advance)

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
        step: Callable[[Job, int], None],
        job: Job,
        batches: int,
        workers: int,
        advance: Advance,
    ) -> None:
        for _ in in_parallel(lambda number: step(job, number), range(batches), most=min(workers, batches)):
            advance()

    @contextmanager
    def _timed(self, step: Callable[..., Any]) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._seconds[step.__name__] += time.perf_counter() - started
