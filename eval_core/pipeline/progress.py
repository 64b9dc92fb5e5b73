"""Progress on standard error, for a person who is waiting. Nothing shows outside `shown()`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

import duckdb
from rich.console import Console, RenderableType
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from eval_core.common.sqlfiles import Connection


class _Bars(Progress):
    def get_renderables(self) -> Iterable[RenderableType]:
        for task in self.tasks:
            with suppress(duckdb.Error):
                if (watched := task.fields["watch"]) and (percent := watched.query_progress()) >= 0:
                    self.update(task.id, total=100, completed=min(percent, 99))
        return super().get_renderables()


_bars: ContextVar[Progress | None] = ContextVar("bars", default=None)


@contextmanager
def shown() -> Iterator[None]:
    """A terminal gets bars that vanish when done. A log file gets a line per step."""
    label = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), label, BarColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    console = Console(stderr=True)
    with _Bars(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        token = _bars.set(bars)
        try:
            yield
        finally:
            _bars.reset(token)


@contextmanager
def step(
    label: str, total: int | None = None, watch: Connection | None = None
) -> Iterator[Callable[[], None]]:
    """Yields a function to call as each of `total` parts is done."""
    bars = _bars.get()
    if bars is None:
        yield lambda: None
        return
    if not bars.console.is_terminal:
        bars.console.out(label, highlight=False)
    elif watch:
        watch.execute("set enable_progress_bar_print = false; set enable_progress_bar = true")
    task = bars.add_task(label, total=total, watch=watch)
    try:
        yield lambda: bars.advance(task)
    finally:
        bars.remove_task(task)
