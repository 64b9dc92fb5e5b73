"""The pipeline's steps as Prefect tasks."""

from collections.abc import Callable, Iterator
from contextvars import copy_context
from functools import cache
from typing import Any

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from eval_core.parallel import in_parallel
from eval_core.pipeline.steps import Done, Job, Steps


@cache
def _as_task(step: Callable[..., Any]) -> Task[..., Any]:
    # Steps work on files, so a cached result would be stale. Their arguments travel sealed in a closure,
    # which spares Prefect from searching them for upstream results.
    def call(sealed: Callable[[], Any]) -> Any:
        return sealed()

    return task(name=step.__name__, cache_policy=NO_CACHE, persist_result=False)(call)


class PrefectSteps(Steps):
    def _call(self, step: Callable[..., Done], *arguments: Any) -> Done:
        done: Done = _as_task(step)(lambda: step(*arguments))
        return done

    def _call_batches(
        self, step: Callable[[Job, int], Done], job: Job, batches: int, workers: int
    ) -> Iterator[Done]:
        in_flow = ((copy_context(), number) for number in range(batches))
        return in_parallel(
            lambda own: own[0].run(self._call, step, job, own[1]), in_flow, most=min(workers, batches)
        )
