"""A date's nightly run, and when a date that already has one gets another."""

import numpy as np
import polars as pl

from eval_core.engine.entrants import Entrants
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.pipeline.content_key import DIGEST, KEPT_VALUES, LOGGED_ITEMS, ContentKey
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.planning import nightly_plan
from eval_core.pipeline.scoring.staged_run import StagedRun, stage_run
from eval_core.pipeline.scoring.workspace import Workspace
from eval_core.warehouse.runs import NIGHTLY, Run

_KEYS = ["model", "candidates", "segment", "metric"]
_NUMBERS = ["value", "ci_low", "ci_high", "worst", "best", "users"]


class NightlyDate:
    """One date with today's inputs and settings. A method that raises has committed nothing."""

    def __init__(self, project: Project, window: Window, entrants: Entrants) -> None:
        self._project = project
        self._window = window
        self._entrants = entrants
        self._plan = nightly_plan(project.configuration)
        self._key = ContentKey.of(project, window, self._plan).with_baselines(entrants.baselines)

    def evaluate(self) -> Run:
        """Commit the loaded log and a new run."""
        with self._project.workspace() as workspace:
            return self._stage(workspace).commit(self._project)

    def revise(self, run: Run, *, keep_models: bool) -> Run:
        """Return a run that matches today's inputs and settings: `run` itself if another would add nothing."""
        entrants = self._entrants
        # Rows that only the gate reads are no cause for a revision. Nor is a longer log, unless numbers change.
        key = self._key.without(DIGEST, KEPT_VALUES)
        stored = ContentKey.of_run(run).without(DIGEST, KEPT_VALUES)
        looks_the_same = (
            key.without(LOGGED_ITEMS) == stored.without(LOGGED_ITEMS)
            and run.models.keys() == entrants.names
            and scored_in(run).isdisjoint(entrants.refusals)
            and not self._has_new_output(run)
        )
        # No key covers what users' code reads, or whatever kept a file from being read.
        are_all_stored = all(key.stored_as(run, model) for model in entrants.models.values())
        if looks_the_same and key == stored and are_all_stored and not key.runs_code:
            return run
        return self._evaluate_again(run, may_repeat=looks_the_same, keep_models=keep_models)

    def restate(self, run: Run) -> Run:
        """Revise the run only if its split, a model's output or a metric's code changed, and no model is lost."""
        stored = ContentKey.of_run(run)
        is_same_split = stored.split == self._key.split
        if is_same_split and not self._has_new_output(run) and not self._key.has_other_code_than(stored):
            return run
        return self._evaluate_again(run, may_repeat=is_same_split, keep_models=True)

    def _evaluate_again(self, run: Run, *, may_repeat: bool, keep_models: bool) -> Run:
        """Commit a new run, unless it `may_repeat` the current one and does."""
        if keep_models:
            self._refuse_lost_models(run)
        with self._project.workspace() as workspace:
            staged = self._stage(workspace)
            if keep_models:
                self._refuse_lost_models(run)
            if may_repeat and self._repeats(staged, run):
                self._project.store.commit()
                return run
            return staged.commit(self._project)

    def _stage(self, workspace: Workspace) -> StagedRun:
        return stage_run(
            self._project, self._window, self._entrants, self._plan, workspace, kind=NIGHTLY, key=self._key
        )

    def _has_new_output(self, run: Run) -> bool:
        stored = {name: (row["fingerprint"], row["trained_until"]) for name, row in run.models.items()}
        return any(
            stored.get(name) != (model.fingerprint, model.declared.trained_until)
            for name, model in self._entrants.models.items()
        )

    def _repeats(self, staged: StagedRun, run: Run) -> bool:
        has_same_refusals = self._entrants.refusals == refusals_of(run)
        return has_same_refusals and _same_numbers(staged.table("metrics"), run.table("metrics"))

    def _refuse_lost_models(self, run: Run) -> None:
        refusals = self._entrants.refusals
        lost = sorted(scored_in(run) - (self._entrants.models.keys() - refusals.keys()))
        if lost:
            cause = refusals.get(lost[0], "The configuration no longer expects it on that date.")
            raise InputError(
                f"The run {run.id} is kept, because a new run would lack the model '{lost[0]}'. {cause}"
            )


def refusals_of(run: Run) -> dict[str, str]:
    return {name: row["refused"] for name, row in run.models.items() if row["refused"]}


def scored_in(run: Run) -> set[str]:
    """Return the models that a run has and did not refuse."""
    return run.models.keys() - refusals_of(run).keys()


def _same_numbers(new: pl.DataFrame, old: pl.DataFrame) -> bool:
    new = new.sort(_KEYS)
    old = old.sort(_KEYS)
    if new[_KEYS].rows() != old[_KEYS].rows():
        return False
    # Sums of floats differ in their last digits from one run to the next.
    return np.allclose(
        new[_NUMBERS].to_numpy(), old[_NUMBERS].to_numpy(), rtol=1e-10, atol=1e-14, equal_nan=True
    )
