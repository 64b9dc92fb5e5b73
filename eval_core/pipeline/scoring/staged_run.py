"""One date's run, scored into a workspace. It is no part of the warehouse until it is committed."""

from dataclasses import dataclass

import polars as pl

from eval_core.engine.driver import score
from eval_core.engine.entrants import Entrants
from eval_core.engine.scoring import Plan
from eval_core.events.calendar import Window, utc_now
from eval_core.pipeline.content_key import MEASURES, ContentKey, definition
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.log_origin import LogOrigin
from eval_core.pipeline.scoring.on_disk import OnDisk
from eval_core.pipeline.scoring.record import run_row
from eval_core.pipeline.scoring.run_tables import summary_tables
from eval_core.pipeline.scoring.workspace import Workspace
from eval_core.warehouse.runs import Run


@dataclass(frozen=True, eq=False)
class StagedRun:
    """Its tables are read as those of a `Run` are."""

    window: Window
    workspace: Workspace
    tables: dict[str, pl.DataFrame]

    def has(self, table: str) -> bool:
        return table in self.tables

    def table(self, name: str) -> pl.DataFrame:
        return self.tables[name]

    def has_per_user(self, table: str) -> bool:
        return bool(self.workspace.per_user_files(table))

    def scan(self, table: str) -> pl.LazyFrame:
        return self.workspace.scan(table)

    def commit(self, project: Project) -> Run:
        """Commit the loaded log, and then this run."""
        return project.steps.run("Committing", commit_run, project, self)


def stage_run(
    project: Project,
    window: Window,
    entrants: Entrants,
    plan: Plan,
    workspace: Workspace,
    *,
    kind: str,
    key: ContentKey,
) -> StagedRun:
    """Score the entrants. `key` is that of the plan and their baselines, taken before any input is read."""
    started = utc_now()
    scores = score(LogOrigin(project, window, workspace.folder), entrants, plan, OnDisk(project, workspace))

    counts: dict[str | None, dict[str, int]] = {name: {"refused": 1} for name in entrants.refusals}
    counts[None] = project.log.counts | {"events_in_future": project.timeline.events_in_future}
    previous = _previous(project, window)
    tables = project.steps.run("Summarising", summary_tables, scores, counts, workspace, previous)
    tables[MEASURES] = key.table()
    tables["run"] = run_row(project, window, entrants, plan, kind=kind, key=key, started=started)
    return StagedRun(window, workspace, tables)


def commit_run(project: Project, staged: StagedRun) -> Run:
    project.store.commit()
    return project.runs.commit(staged.workspace.run, staged.window.date, staged.tables)


def _previous(project: Project, window: Window) -> Run | None:
    """Return the current run of the latest earlier date, if its numbers mean the same."""
    run = next(project.runs.current_before(window.date), None)
    return run if run and run.facts["definition"] == definition(project.configuration) else None
