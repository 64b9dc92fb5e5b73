"""A date's split and models, to look at without adding anything to the warehouse."""

import datetime as dt
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property

from eval_core.configuration import Configuration
from eval_core.errors import InputError, suggestion
from eval_core.events.calendar import Window
from eval_core.pipeline.project import Project, open_project
from eval_core.pipeline.scoring.job import Models
from eval_core.pipeline.scoring.preparation import read_model
from eval_core.pipeline.scoring.sources import Source, find_source
from eval_core.pipeline.scoring.split import Split, split_log
from eval_core.pipeline.scoring.workspace import Workspace
from eval_core.ranking.baselines import BASELINES
from eval_core.ranking.batch import Batch
from eval_core.ranking.placements import Ranker


@dataclass(frozen=True)
class Inspection:
    project: Project
    window: Window
    split: Split
    workspace: Workspace

    @cached_property
    def models(self) -> Models:
        return Models(self.workspace)

    def batch(self, number: int) -> Batch:
        return self.workspace.batch(number, self.models.catalogue)

    def scored_batches(self) -> Iterator[tuple[int, Batch]]:
        for number in range(self.split.batches):
            if self.split.bounds[number] < self.split.counts["users"]:
                yield number, self.batch(number)

    def source(self, model: str) -> Source | None:
        """None for a baseline."""
        configuration = self.project.configuration
        if model in BASELINES:
            return None
        if model not in configuration.models:
            known = suggestion(model, [*configuration.models, *BASELINES])
            raise InputError(f"{configuration.file.name} has no model '{model}'. {known}")
        return find_source(model, configuration.models[model], configuration, self.window.date)

    def read(self, source: Source) -> dict[str, int]:
        return read_model(source, self._number(source), self.split, self.workspace)

    def ranker(self, model: str, source: Source | None, batch: int) -> AbstractContextManager[Ranker]:
        """A source must have been `read` first."""
        if source is None:
            return nullcontext(self.models.baselines[model])
        return self.models.ranker(self._number(source), source, batch)

    def _number(self, source: Source) -> int:
        return list(self.project.configuration.models).index(source.name)


@contextmanager
def inspect(configuration: Configuration, date: dt.date | None) -> Iterator[Inspection]:
    with open_project(configuration) as project, split_for_inspection(project, date) as inspection:
        yield inspection


@contextmanager
def split_for_inspection(project: Project, date: dt.date | None) -> Iterator[Inspection]:
    window = project.window(date)
    with project.workspace() as workspace:
        label, connection = f"Splitting at {window.date}", project.store.connection
        split = project.steps.run(label, split_log, project, window, workspace, watch=connection)
        yield Inspection(project, window, split, workspace)
