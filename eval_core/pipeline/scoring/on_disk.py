"""Score a split's batches as steps, here or on a cluster, and write their rows per user into the run folder."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import polars as pl

from eval_core.engine import scoring as engine
from eval_core.engine.runners import Done, Runner
from eval_core.engine.scoring import Scoring, Totals
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.memory import workers_for
from eval_core.pipeline.scoring.workspace import Shared, Workspace


@dataclass(frozen=True)
class OnDisk(Runner):
    project: Project
    workspace: Workspace

    def run(self, label: str, step: Callable[..., Done], *arguments: Any) -> Done:
        return self.project.steps.run(label, step, *arguments)

    def folder_for(self, rows: int) -> Path:
        return Path(mkdtemp(dir=self.workspace.folder))

    def score_batches(self, scoring: Scoring) -> Totals:
        shutil.rmtree(self.workspace.run, ignore_errors=True)
        configuration = self.project.configuration
        job = _Job(scoring, self.workspace)
        shared = Shared(job, self.workspace.folder, configuration.user_code)
        batches = len(scoring.split)
        workers = workers_for(configuration)
        return self.project.steps.run_batches("Scoring", score_batch, shared, batches, workers, Totals.merged)


@dataclass(frozen=True)
class _Job:
    scoring: Scoring
    workspace: Workspace


def score_batch(shared: Shared[_Job], number: int) -> Totals:
    """Score one batch. A repeat overwrites its files, and touches no others."""
    job = shared.value
    writer = _RowWriter(job.workspace, number, most_cells=job.scoring.plan.cells // 8)
    totals = engine.score_batch(job.scoring, number, writer.keep)
    writer.finish()
    return totals


class _RowWriter:
    """Gathers one batch's rows per user into a few files for each table."""

    def __init__(self, workspace: Workspace, batch: int, most_cells: int) -> None:
        self._workspace = workspace
        self._batch = batch
        self._most_cells = most_cells
        self._held: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self._files = Counter[str]()

    def keep(self, table: str, rows: pl.DataFrame) -> None:
        self._held[table].append(rows)
        if sum(held.height * held.width for held in self._held[table]) > self._most_cells:
            self._write(table)

    def finish(self) -> None:
        for table in list(self._held):
            self._write(table)

    def _write(self, table: str) -> None:
        rows = pl.concat(self._held.pop(table), rechunk=False)
        if len(rows):
            file = self._workspace.per_user_file(table, f"{self._batch:05}-{self._files[table]:03}")
            rows.write_parquet(file, compression="lz4", statistics=False)
        self._files[table] += 1
