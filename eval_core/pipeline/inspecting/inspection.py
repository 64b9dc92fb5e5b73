"""What `check`, `explain` and `export` share. They add nothing to the warehouse."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from eval_core.configuration import Configuration
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.models import Needs
from eval_core.errors import InputError, suggestion
from eval_core.events.calendar import Window
from eval_core.pipeline.project import open_project
from eval_core.pipeline.scoring.log_split import split_log


@contextmanager
def inspect(
    configuration: Configuration, date: dt.date | None, *, contexts: bool = False
) -> Iterator[tuple[Window, CodedSplit]]:
    with open_project(configuration) as project, project.workspace() as workspace:
        window = project.window(date)
        yield window, split_log(project, window, workspace.folder, Needs(contexts=contexts))


def check_names(names: Sequence[str], configuration: Configuration) -> None:
    known = configuration.model_names
    for name in names:
        if name not in known:
            raise InputError(f"{configuration.file.name} has no model '{name}'. {suggestion(name, known)}")
