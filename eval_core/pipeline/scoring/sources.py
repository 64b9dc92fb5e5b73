"""Which output stands for a model on a date, and whether it may be judged on that date."""

import datetime as dt
import hashlib
import json
import pickle
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from eval_core.common.user_code import look_in, module_source, user_object
from eval_core.configuration import Configuration, ModelSettings
from eval_core.engine.models import Scorer, answers_requests
from eval_core.errors import InputError
from eval_core.events.calendar import Calendar
from eval_core.hiding import redact
from eval_core.pipeline.scoring.side_inputs import dated, dated_options
from eval_core.readers.factors import is_factor_file, read_factors
from eval_core.readers.sources.files import fingerprint, matching
from eval_core.readers.sources.variables import expand_params
from eval_core.readers.tables.table import Table, open_table

Kind = Literal["lists", "candidates", "factors", "function", "recipe"]
# Settings that decide when a model is judged, and not what it scores.
_TIMING = {"path", "trained_until", "since", "until"}


def digest(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Source:
    name: str
    kind: Kind
    settings: ModelSettings
    path: str  # as the configuration spells it, dates filled in; for code, its name
    location: str  # the same, absolute; for code, the folder that it is imported from
    trained_until: dt.datetime
    content: str  # a hash of the output; for code, of its module, which says nothing of what that imports
    fallback: "Source | str | None" = None  # another model, or a baseline's name
    artifact: Path | None = None  # the file that a recipe has trained
    params: dict[str, Any] = field(default_factory=dict, repr=False)  # a recipe's, with variables filled in

    @property
    def fingerprint(self) -> str:
        # Another value of a variable may train another model.
        as_called = self.settings.model_copy(update={"params": self.params})
        settings = as_called.model_dump(exclude=_TIMING, exclude_defaults=True)
        further = [own.fingerprint for own in self.chain[1:2]] + [self.trained_until] * (
            self.kind == "recipe"
        )
        return digest(self.content, settings, *further)

    @property
    def chain(self) -> list["Source"]:
        """Itself, and the models that it falls back on."""
        return [self, *(self.fallback.chain if isinstance(self.fallback, Source) else ())]

    @property
    def baselines(self) -> list[str]:
        """The baseline that it falls back on in the end, if any."""
        return [own.fallback for own in self.chain if isinstance(own.fallback, str)]

    @property
    def runs_code(self) -> bool:
        """Whether its results can change while its fingerprint does not."""
        return any(own.kind in ("function", "recipe") for own in self.chain)

    @property
    def is_scorer(self) -> bool:
        """Whether it is factors or a function, and not a table."""
        return self.kind in ("factors", "function") or bool(
            self.artifact and self.artifact.suffix != ".parquet"
        )

    @property
    def answers_requests(self) -> bool:
        return (
            self.is_scorer
            and not is_factor_file(self.artifact or self.path)
            and answers_requests(self.load_function())
        )

    @property
    def needs_contexts(self) -> bool:
        return any(own.answers_requests for own in self.chain)

    def open(self) -> AbstractContextManager[Table]:
        if self.artifact:
            return open_table(
                pl.scan_parquet(self.artifact, glob=False, hive_partitioning=False),
                "lists",
                name=f"The output of {self.path}",
            )
        return open_table(self.location, "lists", self.settings)

    def load_scorer(self) -> Scorer:
        return (
            read_factors(str(self.artifact or self.location))
            if is_factor_file(self.artifact or self.path)
            else self.load_function()
        )

    def load_function(self) -> Callable[..., Any]:
        look_in(self.location)
        function: Callable[..., Any] = (
            pickle.loads(self.artifact.read_bytes())
            if self.artifact
            else user_object(self.path, self.location, "scorer")
        )
        if not callable(function):
            raise InputError(
                f"The scorer '{self.path}' is not a function. Name one of (user ids, item ids), or of requests."
            )
        return function

    def check_unchanged(self) -> None:
        for own in self.chain:
            if (
                own.kind not in ("function", "recipe")
                and fingerprint(own.location, own.settings.query) != own.content
            ):
                raise InputError(f"{own.path} changed while it was scored. Run again once it is complete.")


def expected_on(configuration: Configuration, date: dt.date) -> dict[str, ModelSettings]:
    return {name: model for name, model in configuration.models.items() if model.since <= date <= model.until}


def find_source(name: str, settings: ModelSettings, configuration: Configuration, date: dt.date) -> Source:
    source, fallback = _find_output(name, settings, configuration, date), settings.fallback
    if fallback not in configuration.models:
        return replace(source, fallback=fallback)
    try:
        return replace(
            source, fallback=find_source(fallback, configuration.models[fallback], configuration, date)
        )
    except InputError as error:
        raise InputError(f"Its fallback '{fallback}' is refused. {error}") from None


def _find_output(name: str, settings: ModelSettings, configuration: Configuration, date: dt.date) -> Source:
    calendar, path, trained = Calendar.of(configuration), dated(settings.path or "", date), date
    if "{trained}" in path:
        trained = _newest_training(path, configuration, date)
        path = path.replace("{trained}", trained.isoformat())
    if settings.recipe:  # Without `from`, a weekly recipe is trained on Mondays.
        trained -= dt.timedelta(days=(date - settings.since).days % settings.retrain)
    trained_until = calendar.moment(settings.trained_until or trained)
    if trained_until > calendar.start(date):
        raise InputError(
            f"It was trained until {settings.trained_until}, past the date {date}, so it has seen the events that "
            f"would judge it. Choose a later date, or train it on `nightrank export history OUT --date {date}`."
        )
    settings = dated_options(settings, date)
    if code := settings.scorer or settings.recipe:
        folder = str(configuration.folder)
        content = digest(module_source(code, folder, "scorer" if settings.scorer else "recipe").hex())
        source = Source(
            name, "function" if settings.scorer else "recipe", settings, code, folder, trained_until, content
        )
        return replace(source, params=expand_params(settings.params))
    location = configuration.locate(path)
    if "{date}" in (settings.path or "") and not matching(location):
        raise InputError(
            f"{location}: no such file. Check the path, or set the model's `from` and `until` dates."
        )
    kind: Kind = "candidates" if settings.candidates else "factors" if is_factor_file(path) else "lists"
    return Source(
        name, kind, settings, redact(path), location, trained_until, fingerprint(location, settings.query)
    )


def _newest_training(path: str, configuration: Configuration, date: dt.date) -> dt.date:
    pattern = path.replace("{trained}", "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]")
    names = " ".join(matching(pattern, configuration.folder))
    for text in sorted(set(re.findall(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", names)), reverse=True):
        # A date elsewhere in the path is not the training date.
        if text <= date.isoformat() and matching(path.replace("{trained}", text), configuration.folder):
            try:
                return dt.date.fromisoformat(text)
            except ValueError:
                raise InputError(f"{path} matches '{text}', which is no date. Rename that file.") from None
    raise InputError(
        f"{path}: no such file is dated {date} or earlier, and one trained past the date cannot be judged on it. "
        "Check the path, or set `from` to the model's first date."
    )
