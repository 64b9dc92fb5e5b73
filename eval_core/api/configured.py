"""The night's split, from a configuration."""

import datetime as dt
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import polars as pl

from eval_core.api.options import Options
from eval_core.api.origins import KeptOrigin
from eval_core.configuration import Configuration
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.models import Declaration, Model, Needs
from eval_core.engine.origin import UserLabels
from eval_core.errors import InputError
from eval_core.pipeline.project import Project, open_project
from eval_core.pipeline.scoring.declared import expected_on, find_fallback, find_model
from eval_core.pipeline.scoring.log_origin import LogOrigin
from eval_core.pipeline.scoring.log_split import split_log
from eval_core.pipeline.scoring.user_attributes import user_labels
from eval_core.readers.inputs import Inputs


class SharedLog:
    """A configuration's log, which several dates read. The warehouse's lock is held only while it is open."""

    def __init__(self, configuration: Configuration, scratch: TemporaryDirectory[str] | None = None) -> None:
        self.configuration = configuration
        self._scratch = scratch or TemporaryDirectory(prefix="nightrank-")
        self._stack: ExitStack | None = None
        self._project: Project | None = None

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Allow `project` within a block. The outermost block closes it, if it was needed."""
        if self._stack:
            yield
            return
        try:
            with ExitStack() as self._stack:
                yield
        finally:
            self._stack = self._project = None

    @property
    def project(self) -> Project:
        """The log, which is loaded when it is first needed."""
        assert self._stack
        self._project = self._project or self._stack.enter_context(open_project(self.configuration))
        return self._project

    def new_folder(self) -> Path:
        """Return an empty folder that lasts as long as this object does."""
        return Path(mkdtemp(dir=self._scratch.name))


class ConfiguredLog(KeptOrigin):
    """One date of a log. It adds nothing to the warehouse."""

    def __init__(self, log: SharedLog, date: dt.date | None, *, find_leaks: bool) -> None:
        configuration = log.configuration
        evaluation = configuration.evaluation
        self.inputs = Inputs()
        self.has_catalogue = True
        self.usual_baselines = configuration.baselines
        self.possible_baselines = evaluation.possible_baselines
        self.defaults = Options(
            metrics=evaluation.metrics,
            sampled=configuration.samplings,
            seed=evaluation.seed,
            average=evaluation.average,
            item_segments=configuration.items.segments if configuration.items else (),
            finds_leaks=find_leaks and configuration.gate.find_leaks,
        )
        self._configuration = configuration
        self._date = date
        self._events: str | None = None  # a hash of those that it was made from
        self._log = log
        self._history: pl.LazyFrame | None = None
        self._artifacts: dict[tuple[str, str], Path] = {}  # by a recipe's name and content

    def history(self) -> pl.LazyFrame:
        if self._history is None:
            with self._opened() as log:
                self._history = log.history()
        return self._history

    def train(self, recipe: Declaration) -> Path:
        key = (recipe.name, recipe.content)
        if key not in self._artifacts:
            with self._opened() as log:
                self._artifacts[key] = log.train(recipe)
        return self._artifacts[key]

    def user_labels(self, split: CodedSplit) -> UserLabels:
        return user_labels(split, self._configuration, self.date)

    def known_model(self, name: str) -> Model:
        return find_model(name, self._configuration.models[name], self._configuration, self.date)

    def usual_fallback(self, name: str) -> Model | None:
        return find_fallback(self._configuration.models[name].fallback, self._configuration, self.date)

    @property
    def date(self) -> dt.date:
        assert self._date, "It is known once the split is cut."
        return self._date

    def _cut(self, needs: Needs) -> CodedSplit:
        with self._opened() as log:
            self.model_names = expected_on(self._configuration, log.window.date)
            self.incomplete_because = log.window.incomplete_because
            return split_log(log.project, log.window, log.folder, needs)

    @contextmanager
    def _opened(self) -> Iterator[LogOrigin]:
        with self._log.kept_open():
            project = self._log.project
            window = project.window(self._date)
            events = project.timeline.digest(window.read_until)
            if self._events not in (None, events):
                raise InputError("The log has changed since this Split was made. Make a new Split.")
            self._date = window.date
            self._events = events
            yield LogOrigin(project, window, self._log.new_folder())
