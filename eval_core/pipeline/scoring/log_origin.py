"""One date of a configuration's log, as the origin of a split and of what recipes train on."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from eval_core.common.digests import digest
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.models import Declaration, Model
from eval_core.engine.origin import Origin, UserLabels, needs_of
from eval_core.engine.scoring import Plan
from eval_core.events.calendar import Window
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.history_file import scan_history, write_history
from eval_core.pipeline.scoring.log_split import split_log
from eval_core.pipeline.scoring.training import train_recipe
from eval_core.pipeline.scoring.user_attributes import user_labels


@dataclass(frozen=True)
class LogOrigin(Origin):
    project: Project
    window: Window
    folder: Path  # for this date's files

    def split_for(self, models: Sequence[Model], plan: Plan) -> CodedSplit:
        return split_log(self.project, self.window, self.folder, needs_of(models, plan))

    def history(self) -> pl.LazyFrame:
        return scan_history(self._history_file(self.window.start))

    def train(self, recipe: Declaration) -> Path:
        history = self._history_file(recipe.trained_until)
        # Two names for one recipe train it once.
        folder = (
            self.folder / f"recipe-{digest(recipe.content, recipe.scoring_settings, recipe.trained_until)}"
        )
        return self.project.steps.run(f"Training {recipe.name}", train_recipe, recipe, history, folder)

    def user_labels(self, split: CodedSplit) -> UserLabels:
        return user_labels(split, self.project.configuration, self.window.date)

    def _history_file(self, until: dt.datetime) -> Path:
        file = self.folder / f"history-{until:%Y%m%d%H%M%S}.parquet"
        if not file.exists():
            project = self.project
            project.steps.run(
                "Writing the history", write_history, project, until, file, watch=project.store.connection
            )
        return file
