"""When a date that already has a run gets another."""

import datetime as dt
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.pipeline.night.evaluation import Entrants, evaluate_date
from eval_core.pipeline.night.record import Fingerprints
from eval_core.pipeline.project import Project
from eval_core.warehouse.runs import Run, Runs

_KEYS = ["model", "candidates", "segment", "metric"]
_NUMBERS = ["value", "ci_low", "ci_high", "worst", "best", "users"]


def revise(project: Project, window: Window, entrants: Entrants, run: Run, *, keep_models: bool) -> Run:
    """Return a run that matches today's inputs and settings: `run` itself if another would add nothing."""
    stored = Fingerprints(run.facts["data_fingerprint"], run.facts["settings_fingerprint"])
    looks_the_same = (
        stored == Fingerprints.of(project, window)
        and run.models.keys() == {source.name for source in entrants.sources} | entrants.refusals.keys()
        and _scored(run).isdisjoint(entrants.refusals)
        and not _has_new_output(run, entrants)
    )
    # No fingerprint covers a function's weights, or whatever kept a file from being read.
    unsure = any(source.runs_code or source.name not in _scored(run) for source in entrants.sources)
    if looks_the_same and not unsure:
        return run
    return _evaluate_again(project, window, entrants, run, may_repeat=looks_the_same, keep_models=keep_models)


def restate(project: Project, window: Window, entrants: Entrants, run: Run) -> Run:
    """Revise the run only if its events, catalogue, definition or outputs changed, and no model is lost."""
    same_data = run.facts["data_fingerprint"] == Fingerprints.of(project, window).data
    if same_data and not _has_new_output(run, entrants):
        return run
    return _evaluate_again(project, window, entrants, run, may_repeat=same_data, keep_models=True)


def refusals_of(run: Run) -> dict[str, str]:
    return {name: model["refused"] for name, model in run.models.items() if model["refused"]}


def _scored(run: Run) -> set[str]:
    return run.models.keys() - refusals_of(run).keys()


def _has_new_output(run: Run, entrants: Entrants) -> bool:
    stored = {name: (model["fingerprint"], model["trained_until"]) for name, model in run.models.items()}
    return any(stored.get(own.name) != (own.fingerprint, own.trained_until) for own in entrants.sources)


def _evaluate_again(
    project: Project, window: Window, entrants: Entrants, run: Run, *, may_repeat: bool, keep_models: bool
) -> Run:
    runs = _Revisions(project.runs, run, may_repeat, keep_models)
    runs.check_none_lost([source.name for source in entrants.sources], entrants.refusals)
    return evaluate_date(replace(project, runs=runs), window, entrants)


class _Revisions(Runs):
    """Commits a new run only if it loses no model and differs from the current one."""

    def __init__(self, runs: Runs, current: Run, may_repeat: bool, keep_models: bool) -> None:
        super().__init__(runs.warehouse)
        self._runs = runs
        self._current, self._may_repeat, self._keep_models = current, may_repeat, keep_models

    def commit(self, staged: Path, date: dt.date, tables: dict[str, pl.DataFrame]) -> Run:
        models = {model["name"]: model["refused"] for model in tables["run"]["models"][0]}
        refusals = {name: cause for name, cause in models.items() if cause}
        self.check_none_lost(models, refusals)
        if (
            self._may_repeat
            and refusals == refusals_of(self._current)
            and _same_numbers(tables["metrics"], self._current.table("metrics"))
        ):
            return self._current
        return self._runs.commit(staged, date, tables)

    def check_none_lost(self, models: Collection[str], refusals: dict[str, str]) -> None:
        lost = sorted(_scored(self._current) - (set(models) - refusals.keys()))
        if lost and self._keep_models:
            cause = refusals.get(lost[0], "The configuration no longer expects it on that date.")
            raise InputError(
                f"The run {self._current.id} stays, as a new one would lack the model '{lost[0]}'. {cause}"
            )


def _same_numbers(new: pl.DataFrame, old: pl.DataFrame) -> bool:
    new, old = new.sort(_KEYS), old.sort(_KEYS)
    # Sums of floats differ in their last digits from one run to the next.
    return new[_KEYS].rows() == old[_KEYS].rows() and np.allclose(
        new[_NUMBERS].to_numpy(), old[_NUMBERS].to_numpy(), rtol=1e-10, atol=1e-14, equal_nan=True
    )
