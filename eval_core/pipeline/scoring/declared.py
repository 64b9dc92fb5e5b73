"""The models that a configuration declares, as they stand on one date."""

import datetime as dt
import pickle
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from eval_core.common.digests import digest
from eval_core.common.user_code import look_in, module_source, user_object
from eval_core.configuration import Configuration, ModelSettings
from eval_core.engine.entrants import Entrants
from eval_core.engine.models import (
    BaselineModel,
    Declaration,
    FactorsModel,
    ListsModel,
    Model,
    PairFunction,
    Untrained,
    function_model,
)
from eval_core.engine.models.declaration import DeclaredKind
from eval_core.engine.origin import Origin
from eval_core.errors import InputError
from eval_core.events.calendar import Calendar
from eval_core.hiding import redact
from eval_core.pipeline.scoring.side_inputs import dated, dated_options
from eval_core.pipeline.scoring.training import FUNCTION_SUFFIX
from eval_core.readers.factor_files import is_factor_file, read_factors
from eval_core.readers.sources.paths import fingerprint, matching
from eval_core.readers.sources.variables import expand_params
from eval_core.readers.tables.table import open_table


@dataclass(frozen=True, kw_only=True, eq=False)
class DeclaredRecipe(Untrained):
    """A recipe of the configuration, which is trained in a process of its own."""

    def trained(self, origin: Origin) -> Model:
        return model_of(replace(self.declared, artifact=origin.train(self.declared)), self.fallback)


def expected_on(configuration: Configuration, date: dt.date) -> dict[str, ModelSettings]:
    """Return the models whose `from` and `until` take in the date."""
    return {name: model for name, model in configuration.models.items() if model.since <= date <= model.until}


def find_entrants(
    models: Mapping[str, ModelSettings], configuration: Configuration, date: dt.date
) -> Entrants:
    """Find each model's output, and refuse those that have none or may not be judged on the date."""
    entrants = Entrants()
    for name, settings in models.items():
        with entrants.refusing(name):
            entrants.models[name] = find_model(name, settings, configuration, date)
    return entrants


def find_model(name: str, settings: ModelSettings, configuration: Configuration, date: dt.date) -> Model:
    declaration = _declare(name, settings, configuration, date)
    return model_of(declaration, find_fallback(settings.fallback, configuration, date))


def find_fallback(name: str | None, configuration: Configuration, date: dt.date) -> Model | None:
    if name is None:
        return None
    if name not in configuration.models:
        return BaselineModel(label=name)
    try:
        return find_model(name, configuration.models[name], configuration, date)
    except InputError as error:
        raise InputError(f"Its fallback '{name}' is refused. {error}") from None


def model_of(declaration: Declaration, fallback: Model | None) -> Model:
    """Return the model of the declared kind, or of the kind that a recipe has trained."""
    model = _of_its_kind(declaration)
    settings = declaration.settings
    # Sampled metrics need deep ranks, for which a function of users and items would be asked about every pair.
    sampled = not isinstance(model, PairFunction) if settings.sampled is None else settings.sampled
    return replace(
        model,
        fallback=fallback,
        candidates=settings.candidates,
        sampled=sampled,
        is_recipe=declaration.kind == "recipe",
        declaration=declaration,
        identity=(declaration.name, declaration.content, declaration.trained_until),
    )


def _of_its_kind(declaration: Declaration) -> Model:
    label, location, artifact = declaration.path, declaration.location, declaration.artifact
    if declaration.kind == "function":
        return function_model(partial(_import_scorer, label, location), label)
    if declaration.kind == "factors":
        return FactorsModel(label=label, load=partial(read_factors, location))
    if declaration.kind != "recipe":
        return ListsModel(label=label, open=partial(open_table, location, "lists", declaration.settings))
    if not artifact:
        return DeclaredRecipe(label=label)
    if artifact.suffix == FUNCTION_SUFFIX:
        return function_model(partial(_unpickle_function, artifact, location), label)
    if is_factor_file(artifact):
        return FactorsModel(label=label, load=partial(read_factors, str(artifact)))
    rows = pl.scan_parquet(artifact, glob=False, hive_partitioning=False)
    return ListsModel(
        label=label,
        open=partial(open_table, rows, "lists", declaration.id_options, name=f"The output of {label}"),
    )


def _import_scorer(name: str, folder: str) -> Callable[..., Any]:
    function: Callable[..., Any] = user_object(name, folder, "scorer")
    if not callable(function):
        raise InputError(
            f"The scorer '{name}' is not a function. Name a function that takes user ids and item ids, or one "
            "that takes requests."
        )
    return function


def _unpickle_function(file: Path, folder: str) -> Callable[..., Any]:
    look_in(folder)
    function: Callable[..., Any] = pickle.loads(file.read_bytes())
    return function


def _declare(name: str, settings: ModelSettings, configuration: Configuration, date: dt.date) -> Declaration:
    """Return which output stands for the model on a date. Raise if it has seen that date's window."""
    path = dated(settings.path or "", date)
    trained = date
    if "{trained}" in path:
        trained = _newest_training(path, configuration, date)
        path = path.replace("{trained}", trained.isoformat())
    if settings.recipe:  # Without `from`, a weekly recipe is trained on Mondays.
        trained -= dt.timedelta(days=(date - settings.since).days % settings.retrain)
    calendar = Calendar.of(configuration)
    trained_until = calendar.moment(settings.trained_until or trained)
    if trained_until > calendar.start(date):
        raise InputError(
            f"It was trained until {settings.trained_until}, past the date {date}, so it has seen the events that "
            f"would judge it. Choose a later date, or train it on `nightrank export history OUT --date {date}`."
        )
    declare = partial(
        Declaration, name=name, settings=dated_options(settings, date), trained_until=trained_until
    )

    if code := settings.scorer or settings.recipe:
        folder = str(configuration.folder)
        text = module_source(code, folder, "scorer" if settings.scorer else "recipe")
        return declare(
            kind="function" if settings.scorer else "recipe",
            path=code,
            location=folder,
            content=digest(text.hex()),
            params=expand_params(settings.params),
        )
    location = configuration.locate(path)
    if "{date}" in (settings.path or "") and not matching(location):
        raise InputError(
            f"{location}: no such file. The model needs a file for each date that is evaluated, and "
            f"`nightrank export history FILE --date {date}` writes the training data for this one. If the model "
            "did not exist then, set its `from` and `until` dates."
        )
    kind: DeclaredKind = "factors" if is_factor_file(path) else "lists"
    return declare(
        kind="candidates" if settings.candidates else kind,
        path=redact(path),
        location=location,
        content=fingerprint(location, dated_options(settings, date).query),
    )


def _newest_training(path: str, configuration: Configuration, date: dt.date) -> dt.date:
    """Return the latest date, up to this one, for which the path with {trained} has a file."""
    pattern = path.replace("{trained}", "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]")
    names = " ".join(matching(pattern, configuration.folder))
    for text in sorted(set(re.findall(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", names)), reverse=True):
        # A date elsewhere in the path is not the training date.
        if text <= date.isoformat() and matching(path.replace("{trained}", text), configuration.folder):
            try:
                return dt.date.fromisoformat(text)
            except ValueError:
                raise InputError(f"{path} matches '{text}', which is not a date. Rename that file.") from None
    raise InputError(
        f"{path}: no such file is dated {date} or earlier, and a later file has seen the window. "
        "Check the path, or set `from` to the model's first date."
    )
