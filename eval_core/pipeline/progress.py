"""Progress on standard error. Nothing shows outside `shown()`."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

import duckdb
from rich.console import Console, RenderableType
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    Task,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from eval_core.common.sqlfiles import Connection

Element = TypeVar("Element")

# Off a terminal, a quicker step gets no line, and a running one gets a line this often.
_SECONDS_WORTH_A_LINE = 2.0
_SECONDS_BETWEEN_LINES = 30.0


class _Display(Progress):
    """Bars on a terminal, and lines anywhere else."""

    def get_renderables(self) -> Iterable[RenderableType]:
        self._poll_queries()
        return super().get_renderables()

    def log_until(self, stopped: threading.Event) -> None:
        while not stopped.wait(_SECONDS_BETWEEN_LINES):
            self._poll_queries()
            if states := [f"{task.description}: {_state(task)}" for task in self.tasks]:
                self.console.out("; ".join(states), highlight=False)

    def log_done(self, task: Task) -> None:
        seconds = task.elapsed or 0
        if self.disable and seconds >= _SECONDS_WORTH_A_LINE:
            self.console.out(f"{task.description}: done in {seconds:,.0f} s", highlight=False)

    def _poll_queries(self) -> None:
        for task in self.tasks:
            with suppress(duckdb.Error, KeyError):  # The step may end at any moment.
                watched = task.fields["watch"]
                percent = watched.query_progress() if watched else -1
                if percent >= 0:
                    self.update(task.id, total=100, completed=min(percent, 99))


_display: ContextVar[_Display | None] = ContextVar("display", default=None)


@contextmanager
def shown() -> Iterator[None]:
    """Show progress: bars that vanish on a terminal, and in a log a line for each slow step."""
    label = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), label, BarColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    console = Console(stderr=True)
    stopped = threading.Event()
    display = _Display(*columns, console=console, transient=True, disable=not console.is_terminal)
    if display.disable:
        threading.Thread(target=display.log_until, args=(stopped,), daemon=True).start()
    with display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)
            stopped.set()


@contextmanager
def step(
    label: str, total: int | None = None, watch: Connection | None = None
) -> Iterator[Callable[[], None]]:
    """Show one step. Yields a function to call as each of `total` pieces is done."""
    display = _display.get()
    if display is None:
        yield lambda: None
        return
    if watch:
        watch.execute("set enable_progress_bar_print = false; set enable_progress_bar = true")
    number = display.add_task(label, total=total, watch=watch)
    try:
        yield lambda: display.advance(number)
        display.log_done(next(task for task in display.tasks if task.id == number))
    finally:
        display.remove_task(number)


def each(label: str, elements: Sequence[Element]) -> Iterator[Element]:
    """Yield the elements, and show how many are done if there are several."""
    if len(elements) < 2:
        yield from elements
        return
    with step(label, total=len(elements)) as advance:
        for element in elements:
            yield element
            advance()


def _state(task: Task) -> str:
    done = f"{task.percentage:.0f}%" if task.total else "running"
    return f"{done} after {task.elapsed or 0:,.0f} s"
