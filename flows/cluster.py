"""Prefect tasks on a Dask cluster."""

import logging
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import polars as pl
from prefect import Task
from prefect.settings import get_current_settings

from eval_core.errors import InputError
from eval_core.flows.reporting import is_loopback

if TYPE_CHECKING:
    from prefect_dask.task_runners import DaskTaskRunner

LOCAL = "local"


class Cluster(ExitStack):
    """Connects or starts when the first task is due, so that a night with nothing to score needs none."""

    def __init__(self, address: str) -> None:
        super().__init__()
        if not find_spec("prefect_dask"):
            raise InputError("`cluster` needs Dask. Install nightrank's dask extra, or remove that key.")
        server = get_current_settings().api.url
        if address != LOCAL and not is_loopback(address) and (not server or is_loopback(server)):
            raise InputError(
                f"The workers of the cluster {address} report to Prefect, and cannot reach a server on this "
                "machine's loopback. Set PREFECT_API_URL to a server that they can reach, or use cluster = "
                '"local".'
            )
        self._address = address
        self._runner: DaskTaskRunner | None = None
        self._is_lost = False

    def run(
        self, task: Task[..., Any], calls: Sequence[dict[str, Any]], local_workers: int
    ) -> Generator[Any, None, None]:
        """Yield the result of each call, in order. Dask repeats the tasks of a worker that dies."""
        from distributed import KilledWorker

        if self._is_lost:  # A retry connects again.
            self.close()
            self._runner = None
            self._is_lost = False
        if self._runner is None:
            self._runner = self._connect(local_workers)
        futures = deque(self._runner.submit(task, parameters) for parameters in calls)
        try:
            while futures:
                yield futures[0].result()
                _release(futures.popleft())
        except KilledWorker:
            raise MemoryError(
                "One batch killed several workers, probably because they ran out of memory"
            ) from None
        except CancelledError:
            self._is_lost = True
            raise ConnectionError(f"The cluster {self._address} was lost. Check it, and run again.") from None
        finally:
            for future in futures:
                _release(future)

    def _connect(self, local_workers: int) -> "DaskTaskRunner":
        from prefect_dask.task_runners import DaskTaskRunner

        if self._address == LOCAL:
            runner = DaskTaskRunner(
                cluster_kwargs=on_loopback(min(local_workers, max(2, pl.thread_pool_size())))
            )
        else:
            runner = DaskTaskRunner(address=self._address)
        self.enter_context(runner)
        try:
            runner.client  # noqa: B018  It connects on first use.
        except ValueError as error:
            raise InputError(
                f'cluster: \'{self._address}\' is not an address ({error}). Write "local" or "tcp://HOST:PORT".'
            ) from None
        except OSError as error:
            raise ConnectionError(
                f"No Dask scheduler answers at {self._address} ({error}). Start it, or correct `cluster`."
            ) from None
        return runner


def _release(future: Any) -> None:
    """Let the workers forget a task and its result."""
    future.wrapped_future.release()


def on_loopback(workers: int) -> dict[str, Any]:
    """Return the settings of a cluster that listens on this machine alone."""
    return {
        "host": "127.0.0.1",
        "n_workers": workers,
        "threads_per_worker": 1,
        "memory_limit": None,  # The number of workers already follows from ours.
        "dashboard_address": None,
        # Even without a dashboard, the scheduler would claim port 8787 for its health checks.
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
        "silence_logs": logging.CRITICAL,
    }
