"""The night's split, from a configuration."""

import datetime as dt
from collections.abc import Collection
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import polars as pl

from eval_core.api.options import Options
from eval_core.api.origins import Origin
from eval_core.configuration import Configuration
from eval_core.engine.models import Model
from eval_core.engine.split import CodedSplit
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.pipeline.project import Project, open_project
from eval_core.pipeline.scoring.history import scan_history, write_history
from eval_core.pipeline.scoring.preparation import ModelReader, with_training
from eval_core.pipeline.scoring.segments import label_users
from eval_core.pipeline.scoring.sources import Source, expected_on, find_source
from eval_core.pipeline.scoring.split import split_log
from eval_core.pipeline.steps import Steps
from eval_core.readers.inputs import Inputs


class ConfiguredLog(Origin):
    """It adds nothing to the warehouse, and holds its lock only while it reads the log."""

    def __init__(self, configuration: Configuration, date: dt.date | None) -> None:
        evaluation = configuration.evaluation
        self.inputs, self.has_catalogue = Inputs(), True
        self.usual_baselines, self.possible_baselines = configuration.baselines, evaluation.possible_baselines
        self.defaults = Options(
            metrics=evaluation.metrics,
            sampled=configuration.samplings,
            seed=evaluation.seed,
            average=evaluation.average,
            item_segments=configuration.items.segments if configuration.items else (),
        )
        self._configuration, self._date, self._digest = configuration, date, ""
        self._scratch = TemporaryDirectory(prefix="nightrank-")
        self._history: Path | None = None
        self._source = cache(self._find)

    def _cut(self, baselines: Collection[str], *, contexts: bool) -> CodedSplit:
        with open_project(self._configuration) as project:
            self._window = self._window_of(project)
            self.model_names = expected_on(self._configuration, self._window.date)
            return split_log(
                project, self._window, self._new_folder(), baselines=baselines, contexts=contexts
            )

    def history(self) -> pl.LazyFrame:
        if not self._history:
            with open_project(self._configuration) as project:
                write_history(
                    project, self._window_of(project).start, file := self._new_folder() / "history.parquet"
                )
            self._history = file
        return scan_history(self._history)

    def needs(self, name: str) -> tuple[list[str], bool]:
        return self._source(name).baselines, self._source(name).needs_contexts

    def read(self, name: str, split: CodedSplit, folder: Path) -> Model:
        return ModelReader(split, folder, Steps()).read(self._source(name))

    def labels(self, split: CodedSplit) -> pl.DataFrame:
        return label_users(split.users, self._configuration, self._window)[0].drop("user_id")

    def _find(self, name: str) -> Source:
        source = find_source(name, self._configuration.models[name], self._configuration, self._window.date)
        if not any(own.kind == "recipe" for own in source.chain):
            return source
        with open_project(self._configuration) as project:
            return with_training(source, project, self._new_folder())

    def _window_of(self, project: Project) -> Window:
        window = project.window(self._date)
        digest = project.timeline.digest(window.read_until)
        if self._digest not in ("", digest):
            raise InputError("The log has changed since this Split was made. Make it again.")
        self._date, self._digest = window.date, digest
        return window

    def _new_folder(self) -> Path:
        return Path(mkdtemp(dir=self._scratch.name))
