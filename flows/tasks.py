"""The pipeline's steps as Prefect tasks."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from typing import Any

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State

from eval_core.common.machine import describe_machine_fault
from eval_core.configuration import Configuration
from eval_core.configuration.schedule_settings import Schedule
from eval_core.flows.cluster import Cluster
from eval_core.pipeline.steps import Done, Job, Steps, Whole


class _LocalCall(partial[Any]):
    """A call that stays in this process. Prefect would send it to Dask as the context of the tasks inside it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return str, ("a local call",)


class PrefectSteps(Steps):
    """Runs each step as a task that has its function's name. The task run has the step's label."""

    def __init__(self, cluster: Cluster | None, retries: Schedule | None) -> None:
        super().__init__()
        self._cluster = cluster
        self._retries = retries

    def _call(self, label: str, step: Callable[..., Done], arguments: tuple[Any, ...], retry: bool) -> Done:
        step_task = _task(step.__name__, self._retries if retry else None)
        done: Done = step_task(label, _LocalCall(step, *arguments))
        return done

    def _call_batches(
        self,
        label: str,
        step: Callable[[Job, int], Done],
        job: Job,
        batches: int,
        workers: int,
        combine: Callable[[Iterator[Done]], Whole],
    ) -> Whole:
        step_task: Any = _task(step.__name__, None)
        if not self._cluster:  # A task takes Prefect about as long as a small batch takes to score.
            call = _LocalCall(super()._call_batches, label, step, job, batches, workers, combine)
            whole: Whole = step_task(label, call)
            return whole
        calls: list[dict[str, Any]] = [
            {"label": f"{label} {number + 1}/{batches}", "call": partial(step, job, number)}
            for number in range(batches)
        ]
        with closing(self._cluster.run(step_task, calls, workers)) as results:
            return combine(results)


@contextmanager
def prefect_steps(configuration: Configuration, *, retries: bool) -> Iterator[Steps]:
    """Yield steps that are tasks. With `retries`, those that allow it are retried after a fault of the machine."""
    with Cluster(configuration.cluster) if configuration.cluster else nullcontext() as cluster:
        yield PrefectSteps(cluster, configuration.schedule if retries else None)


def _run_step(label: str, call: Callable[[], Any]) -> Any:
    """Call a step. Its arguments are inside `call`, where Prefect does not search them for upstream results."""
    return call()


def _task(name: str, retries: Schedule | None) -> Task[..., Any]:
    return task(
        name=name,
        task_run_name="{label}",
        cache_policy=NO_CACHE,  # Steps work on files, so a cached result would be stale.
        persist_result=False,
        retries=retries.retries if retries else 0,
        retry_delay_seconds=retries.retry_seconds if retries else 0,
        retry_condition_fn=_is_machine_fault,
    )(_run_step)


def _is_machine_fault(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, Exception) and describe_machine_fault(state.data) is not None
