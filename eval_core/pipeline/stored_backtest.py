"""The splits of several windows, on which models are scored or found in stored runs."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from eval_core.engine.entrants import Entrants
from eval_core.engine.models import BaselineModel, Model
from eval_core.engine.scoring import Plan
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.metrics.segments import ALL
from eval_core.pipeline.content_key import ContentKey
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.staged_run import StagedRun, stage_run
from eval_core.pipeline.scoring.workspace import Workspace
from eval_core.results import Row
from eval_core.results.scored_run import ScoredRun
from eval_core.results.view import IS_UNSAMPLED
from eval_core.warehouse.runs import GATE, Run


@dataclass(frozen=True)
class Evidence:
    """Where one model's rows for one window are."""

    run: ScoredRun
    name: str  # in that run, where it may have had another

    def rows(self, table: str) -> pl.LazyFrame:
        return self.run.scan(table).filter(model=self.name)

    def values(self, segment: str) -> pl.LazyFrame:
        """Return its rows per request, for all items or for a segment of them that is given in lower case."""
        stored = pl.col("segment") if segment == ALL else pl.col("segment").str.to_lowercase()
        return self.rows("values").filter(IS_UNSAMPLED, stored == segment)

    @property
    def reward_estimate(self) -> Row | None:
        """Its row of `exposure`, if there were impressions."""
        if not (self.run.has("exposure") and self.run.has_per_user("rewards")):
            return None
        rows = self.run.table("exposure").filter(pl.col("versus").is_null(), model=self.name)
        return rows.row(0, named=True) if len(rows) else None


class StoredBacktest:
    """The complete windows that end with `last` and do not overlap. It adds nothing until `commit`."""

    def __init__(self, project: Project, last: Window, windows: int, workspace: Workspace) -> None:
        self.project = project
        self.windows = windows_ending_with(project, last, windows)
        self._workspace = workspace
        self._staged: list[StagedRun] = []
        self._committed: dict[StagedRun, Run] = {}

    def stored(self, window: Window, models: Mapping[str, Model], key: ContentKey) -> dict[str, Evidence]:
        """Return the evidence of those models whose rows a stored run holds under this key."""
        found: dict[str, Evidence] = {}
        for run in reversed(self.project.runs.of_date(window.date)):
            for name in models.keys() - found.keys():
                stored_name = key.stored_as(run, models[name])
                if stored_name and run.has_per_user("values"):  # It may be pruned or damaged.
                    found[name] = Evidence(run, stored_name)
        return found

    def score(
        self, window: Window, models: Mapping[str, Model], plan: Plan, key: ContentKey
    ) -> dict[str, Evidence]:
        """Return each model's evidence: from a stored run, or else from one new run. `key` is the plan's."""
        found = self.stored(window, models, key)
        missing = {name: model for name, model in models.items() if name not in found}
        if not missing:
            return found
        baselines = tuple(name for name, model in missing.items() if isinstance(model, BaselineModel))
        others = {name: model for name, model in missing.items() if name not in baselines}
        entrants = Entrants(others, baselines, needed="all")
        workspace = self._workspace.within()
        staged = stage_run(
            self.project, window, entrants, plan, workspace, kind=GATE, key=key.with_baselines(baselines)
        )
        self._staged.append(staged)
        return found | {name: Evidence(staged, name) for name in missing}

    def commit(self) -> None:
        """Add the loaded log and the new runs to the warehouse, so that they can be reused."""
        self._committed = {staged: staged.commit(self.project) for staged in self._staged}

    def run_id(self, evidence: Evidence) -> str | None:
        """Return the id of the run that holds the evidence, once that is committed."""
        run = self._committed.get(evidence.run) if isinstance(evidence.run, StagedRun) else evidence.run
        return run.id if isinstance(run, Run) else None


def windows_ending_with(project: Project, last: Window, count: int) -> list[Window]:
    """Return so many complete windows that do not overlap, oldest first."""
    days = project.configuration.evaluation.window
    most = max(1, (last.date - project.timeline.first_day).days // days)
    if count > most:
        raise InputError(
            f"The log starts on {project.timeline.first_day}, too late for {count} windows of {days} days up to "
            f"{last.date}. Ask for at most {most}."
        )
    windows = [
        project.window(last.date - dt.timedelta(days=earlier * days)) for earlier in reversed(range(count))
    ]
    for window in windows:
        if window.incomplete_because:
            raise InputError(
                f"The window {window} is incomplete, as {window.incomplete_because}. "
                "Add the missing events, or choose another date. By default the newest complete window is taken."
            )
    return windows
