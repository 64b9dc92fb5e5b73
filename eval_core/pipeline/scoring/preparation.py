"""One date's models: found, trained, checked against the split, and sorted out by batch."""

import datetime as dt
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import mkdtemp

import polars as pl

from eval_core.configuration import Configuration, ModelSettings
from eval_core.engine.catalogue import extended
from eval_core.engine.models import Model, baseline_model, function_model, lists_model, scorer_model
from eval_core.engine.split import CodedSplit
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.history import write_history
from eval_core.pipeline.scoring.sources import Source, find_source
from eval_core.pipeline.scoring.split import split_log
from eval_core.pipeline.scoring.training import train_recipe
from eval_core.pipeline.steps import Steps
from eval_core.ranking.patterns import ListPattern

# Late events shorten a few exported candidate sets. Past this share, the file is not those sets.
_MOST_SHORT_SETS = 0.05
# They also move the items' popularity a little. This is allowed for that, beside six deviations of chance.
_MOST_DRIFT = 0.05


@dataclass
class Entrants:
    """The models of one date. A broken one is set aside with its cause, and the others go on."""

    sources: list[Source] = field(default_factory=list)
    refusals: dict[str, str] = field(default_factory=dict)
    may_all_fail: bool = False

    @classmethod
    def find(
        cls, models: Mapping[str, ModelSettings], configuration: Configuration, date: dt.date
    ) -> "Entrants":
        entrants = cls()
        for name, settings in models.items():
            with entrants.refusing(name):
                entrants.sources.append(find_source(name, settings, configuration, date))
        return entrants

    def standing(self) -> dict[str, Source]:
        """Return the models not refused. With none left, there is nothing worth a run."""
        sources = {source.name: source for source in self.sources if source.name not in self.refusals}
        if self.refusals and not sources and not self.may_all_fail:
            raise InputError(describe_refusals(self.refusals))
        return sources

    @contextmanager
    def refusing(self, name: str) -> Iterator[None]:
        """Set the model aside if the block finds its input at fault."""
        try:
            yield
        except InputError as error:
            self.refusals.setdefault(name, str(error))


def describe_refusals(refusals: Mapping[str, str]) -> str:
    return "\n".join(f"The model '{name}' is refused. {cause}" for name, cause in refusals.items())


def prepare(
    project: Project,
    window: Window,
    folder: Path,
    entrants: Entrants,
    baselines: Collection[str],
    only_user: str | None = None,
) -> tuple[CodedSplit, dict[str, Model]]:
    """Train the recipes, cut the split and read the models. Those at fault are added to the entrants' refusals."""
    contexts = False
    for number, source in enumerate(entrants.sources):
        with entrants.refusing(source.name):
            entrants.sources[number] = source = with_training(source, project, folder)
            contexts |= source.needs_contexts
    sources = entrants.standing()
    baselines = [name for name in baselines if name not in (*sources, *entrants.refusals)]
    standby = [name for source in sources.values() for name in source.baselines]
    split = split_log(
        project, window, folder, baselines=(*baselines, *standby), contexts=contexts, only_user=only_user
    )
    if only_user is not None:
        split = _with_listed_items(split, sources.values(), only_user)
    reader, models = ModelReader(split, folder, project.steps), {}
    for name, source in sources.items():
        with entrants.refusing(name):
            models[name] = reader.read(source)
    entrants.standing()
    return split, models | {name: baseline_model(name) for name in baselines}


def _with_listed_items(split: CodedSplit, sources: Iterable[Source], user: str) -> CodedSplit:
    """Give a code to the unknown items that this user's lists may hold, so that they can be named."""
    for source in (own for each in sources for own in each.chain if not own.is_scorer):
        with source.open() as table:
            rows = (
                table.rows.filter(pl.col("user").cast(pl.String) == user)
                if "user" in table.roles
                else table.rows
            )
            listed = rows.select(pl.col("item").drop_nulls().unique()).collect(engine="streaming")["item"]
        split = replace(split, catalogue=extended(split.catalogue, listed, inside=False))
    return split


def with_training(source: Source, project: Project, folder: Path) -> Source:
    """Return the source with the model that its recipe trains, and likewise its fallback. `folder` is for one date."""
    if isinstance(source.fallback, Source):
        source = replace(source, fallback=with_training(source.fallback, project, folder))
    if source.kind != "recipe" or (source.artifact and source.artifact.exists()):
        return source
    steps, model_folder = project.steps, folder / f"recipe-{source.fingerprint}"
    if not (history := folder / f"history-{source.trained_until:%Y%m%d%H%M%S}.parquet").exists():
        steps.run(
            "Writing the history",
            write_history,
            project,
            source.trained_until,
            history,
            watch=project.store.connection,
        )
    arguments = source.path, source.location, source.params, history, source.settings.timeout, model_folder
    return replace(source, artifact=steps.run(f"Training {source.name}", train_recipe, *arguments))


class ModelReader:
    """Reads each output once, though it may also be another's fallback."""

    def __init__(self, split: CodedSplit, folder: Path, steps: Steps) -> None:
        self._split, self._folder, self._steps = split, folder, steps
        self._read: dict[tuple[str, str], Model] = {}

    def read(self, source: Source) -> Model:
        if (key := (source.name, source.fingerprint)) not in self._read:
            model = self._steps.run(f"Reading {source.name}", read_model, source, self._split, self._folder)
            if isinstance(fallback := source.fallback, Source):
                try:
                    model = replace(model, fallback=self.read(fallback))
                except InputError as error:
                    raise InputError(f"Its fallback '{fallback.name}' cannot be read. {error}") from None
            self._read[key] = (
                replace(model, fallback=baseline_model(fallback)) if isinstance(fallback, str) else model
            )
        return self._read[key]


def read_model(source: Source, split: CodedSplit, folder: Path) -> Model:
    def new_folder(rows: int) -> Path:
        return Path(mkdtemp(dir=folder))

    settings = source.settings
    if settings.candidates and not split.task.candidates.is_catalogue:
        raise InputError(
            f"It has `candidates`, and those of the task '{split.task.name}' are what was shown. Remove that key."
        )
    if source.answers_requests:
        model = function_model(source.load_function(), f"The function '{source.path}'", split, new_folder)
    elif source.is_scorer:
        model = scorer_model(source.load_scorer, source.path, split)
    else:
        with source.open() as table:
            model = lists_model(table, split, new_folder)
    # Sampled metrics need deep ranks, for which a function of users and items would be asked about every pair.
    sampled = model.kind != "function" if settings.sampled is None else settings.sampled
    return replace(model, candidates=settings.candidates, sampled=sampled, is_recipe=source.kind == "recipe")


def check_candidate_sets(source: Source, pattern: ListPattern, counts: Mapping[str, int]) -> None:
    if found := pattern.candidate_sets():
        users, size = found
        raise InputError(
            f"{source.path} holds scored candidates, not a ranking of the full catalogue: {users:,} of its "
            f"lists are all of that user's relevant items and {size:,} others. Declare its sets, "
            f'as candidates = "popular:{size}" or "uniform:{size}", and it will get sampled results only.'
        )
    sets = counts.get("requests_served", counts.get("users_served", 0))
    if (short := counts.get("users_with_short_candidate_set", 0)) > _MOST_SHORT_SETS * sets:
        raise InputError(
            f"{source.path} has fewer negatives than {source.settings.candidates} calls for in {short:,} of its "
            f"{sets:,} sets. Score every pair of `nightrank export candidates` for this date."
        )
    listed, due = counts.get("popular_negatives", 0), counts.get("popular_negatives_due", 0)
    if abs(listed - due) > _MOST_DRIFT * due + 6 * math.sqrt(listed + due):
        raise InputError(
            f"{source.path} does not hold {source.settings.candidates} sets: {listed:,} of its negatives are popular "
            f"items, where such a draw gives {due:,}. Declare the kind that was exported, or a name of your own."
        )
