"""The pipeline's steps as Prefect tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache, partial
from typing import Any

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State

from eval_core.common.machine import describe_machine_fault
from eval_core.common.parallel import in_parallel
from eval_core.configuration import Configuration
from eval_core.flows.cluster import Cluster
from eval_core.pipeline.steps import Done, Job, Steps


def _unseal(sealed: Callable[[], Any]) -> Any:
    """Arguments travel sealed in a partial, which spares Prefect from searching them for upstream results."""
    return sealed()


@cache
def _task(name: str) -> Task[..., Any]:
    # Steps work on files, so a cached result would be stale.
    return task(name=name, cache_policy=NO_CACHE, persist_result=False)(_unseal)


class PrefectSteps(Steps):
    def __init__(self, cluster: Cluster | None) -> None:
        super().__init__()
        self._cluster = cluster

    def _call(self, step: Callable[..., Done], *arguments: Any) -> Done:
        done: Done = _task(step.__name__)(partial(step, *arguments))
        return done

    def _call_batches(
        self, step: Callable[[Job, int], Done], job: Job, batches: int, workers: int
    ) -> Iterator[Done]:
        if self._cluster:
            calls = [{"sealed": partial(step, job, number)} for number in range(batches)]
            return self._cluster.run(_task(step.__name__), calls, workers)
        in_flow = ((copy_context(), number) for number in range(batches))
        return in_parallel(
            lambda own: own[0].run(self._call, step, job, own[1]), in_flow, most=min(workers, batches)
        )


def with_tasks(configuration: Configuration, work: Callable[[Steps], Done], *, retry: bool) -> Done:
    """Call `work` with steps that are tasks. With `retry`, a fault of the machine starts it again.

    A single step cannot be retried: a failed one takes the store's open transaction with it. Starting again
    costs little, since the dates that were committed are found to be up to date.
    """

    def attempt() -> Done:
        with _steps(configuration) as steps:
            return work(steps)

    if not retry:
        return attempt()
    schedule = configuration.schedule
    done: Done = _task("attempt").with_options(
        retries=schedule.retries, retry_delay_seconds=schedule.retry_seconds, retry_condition_fn=_may_pass
    )(attempt)
    return done


@contextmanager
def _steps(configuration: Configuration) -> Iterator[Steps]:
    if configuration.cluster is None:
        yield PrefectSteps(None)
        return
    with Cluster(configuration.cluster) as cluster:
        yield PrefectSteps(cluster)


def _may_pass(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, Exception) and describe_machine_fault(state.data) is not None
