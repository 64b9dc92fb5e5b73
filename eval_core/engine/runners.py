"""Where the driver's steps run, and where their rows are kept."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import polars as pl

from eval_core.common.parallel import in_parallel
from eval_core.engine.scoring import Scoring, Totals, score_batch

Done = TypeVar("Done")

# Lists are held in memory up to this many rows in all, and in temporary files beyond.
ROWS_IN_MEMORY = 40_000_000


class Runner(ABC):
    def run(self, label: str, step: Callable[..., Done], *arguments: Any) -> Done:
        """Call one step. `label` says what it does."""
        return step(*arguments)

    @abstractmethod
    def folder_for(self, rows: int) -> Path | None:
        """Return an empty folder for so many rows of lists, or None to hold them in memory."""

    @abstractmethod
    def score_batches(self, scoring: Scoring) -> Totals:
        """Score every batch, and keep its rows per user in place of any that were kept before."""


class InMemory(Runner, ExitStack):
    """Scores in the threads of this process. Its temporary files last until it is closed."""

    def __init__(self) -> None:
        super().__init__()
        self.kept: dict[str, list[pl.DataFrame]] = {}  # rows per user, by table
        self._list_rows = 0

    def folder_for(self, rows: int) -> Path | None:
        self._list_rows += rows
        if self._list_rows <= ROWS_IN_MEMORY:
            return None
        return Path(self.enter_context(TemporaryDirectory(prefix="nightrank-")))

    def score_batches(self, scoring: Scoring) -> Totals:
        numbers = range(len(scoring.split))
        kept_by_batch: list[list[tuple[str, pl.DataFrame]]] = [[] for _ in numbers]

        def score(number: int) -> Totals:
            return score_batch(
                scoring, number, lambda table, rows: kept_by_batch[number].append((table, rows))
            )

        has_scorer = any(model.is_scorer for model in scoring.models.values())
        totals = Totals.merged(in_parallel(score, numbers, most=1 if has_scorer else len(numbers)))
        self.kept = defaultdict(list)
        for kept in kept_by_batch:
            for table, rows in kept:
                self.kept[table].append(rows)
        return totals
