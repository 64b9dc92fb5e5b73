"""Which output stands for a model on a date, and whether it may be judged on that date."""

import datetime as dt
import hashlib
import json
import re
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

from eval_core.configuration import Configuration, ModelSettings
from eval_core.engine.models import Scorer, is_factor_file
from eval_core.errors import InputError
from eval_core.events.calendar import Calendar
from eval_core.pipeline.scoring.side_inputs import dated, dated_options
from eval_core.readers.factors import read_factors
from eval_core.readers.sources.files import fingerprint, matching

Kind = Literal["lists", "candidates", "factors", "function"]
# Settings that decide when a model is judged, and not what it scores.
_TIMING = {"path", "trained_until", "since", "until"}


def digest(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Source:
    name: str
    kind: Kind
    settings: ModelSettings
    path: str  # as the configuration spells it, dates filled in; for a function, its name
    location: str  # the same, absolute; for a function, the folder that it is imported from
    trained_until: dt.datetime
    content: str  # a hash of the output; for a function, of its module, which says nothing of its weights

    @property
    def fingerprint(self) -> str:
        return digest(self.content, self.settings.model_dump(exclude=_TIMING, exclude_defaults=True))

    @property
    def is_scorer(self) -> bool:
        return self.kind in ("factors", "function")

    @property
    def wants_sampled(self) -> bool:
        """Sampled metrics need deep ranks, for which a function would be asked about every pair."""
        return self.kind != "function" if self.settings.sampled is None else self.settings.sampled

    def load_scorer(self) -> Scorer:
        if self.kind == "factors":
            return read_factors(self.location)
        _look_in(self.location)
        try:
            function: Scorer = resolve_name(self.path)
        except Exception as error:  # The user's module may raise anything.
            raise _not_importable(self.path, error) from error
        if not callable(function):
            raise InputError(f"The scorer '{self.path}' is not a function. Name one of (user ids, item ids).")
        return function

    def check_unchanged(self) -> None:
        if self.kind != "function" and fingerprint(self.location) != self.content:
            raise InputError(f"{self.path} changed while it was scored. Run again once it is complete.")


def expected_on(configuration: Configuration, date: dt.date) -> dict[str, ModelSettings]:
    return {name: model for name, model in configuration.models.items() if model.since <= date <= model.until}


def find_source(name: str, settings: ModelSettings, configuration: Configuration, date: dt.date) -> Source:
    calendar, path, trained = Calendar.of(configuration), dated(settings.path or "", date), date
    if "{trained}" in path:
        trained = _newest_training(path, configuration, date)
        path = path.replace("{trained}", trained.isoformat())
    trained_until = calendar.moment(settings.trained_until or trained)
    if trained_until > calendar.start(date):
        raise InputError(
            f"It was trained until {settings.trained_until}, past the date {date}, so it has seen the events that "
            f"would judge it. Choose a later date, or train it on `nightrank export history OUT --date {date}`."
        )
    settings = dated_options(settings, date)
    if settings.scorer:
        folder = str(configuration.folder)
        content = _module_digest(settings.scorer, folder)
        return Source(name, "function", settings, settings.scorer, folder, trained_until, content)
    location = configuration.locate(path)
    if "{date}" in (settings.path or "") and not matching(location):
        raise InputError(
            f"{location}: no such file. Check the path, or set the model's `from` and `until` dates."
        )
    kind: Kind = "candidates" if settings.candidates else "factors" if is_factor_file(path) else "lists"
    return Source(name, kind, settings, path, location, trained_until, fingerprint(location))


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


def _not_importable(scorer: str, error: Exception) -> InputError:
    return InputError(
        f"Importing the scorer '{scorer}' raised {type(error).__name__}: {error}. Mend its module."
    )


def _look_in(folder: str) -> None:
    if folder not in sys.path:
        sys.path.insert(0, folder)


def _module_digest(scorer: str, folder: str) -> str:
    _look_in(folder)
    module = scorer.partition(":")[0]
    try:
        spec = find_spec(module)
    except Exception as error:  # Finding a module imports its parents, which may raise anything.
        raise _not_importable(scorer, error) from error
    if spec is None:
        raise InputError(
            f"The scorer '{scorer}' needs the module '{module}'. Install it, or put it beside the configuration."
        )
    return digest(Path(spec.origin).read_bytes().hex() if spec.origin and spec.has_location else module)
