"""The Python interface: model outputs and relevance in, metrics out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal

import polars as pl

from eval_core.errors import InputError
from eval_core.inputs import checked
from eval_core.inputs.factors import read_factors
from eval_core.inputs.names import plain
from eval_core.inputs.options import FileOptions
from eval_core.inputs.tables import Kind, Table, open_table
from eval_core.inputs.truth import Named, Truth, assemble
from eval_core.metrics.names import DEFAULT_METRICS, parse_metrics
from eval_core.models import check_factors, is_factor_file, ranker_for
from eval_core.ranking.baselines import BASELINES, Baseline
from eval_core.ranking.candidates import parse_samplings
from eval_core.ranking.factors import Factors
from eval_core.results import Comparison, Result
from eval_core.scoring import Plan
from eval_core.study import Study

Source = Any  # a polars, pandas or Arrow frame, or a path
_ROLES = ("user", "item", "rank", "score", "grade", "time")


def evaluate(recs: Source, truth: Source, metrics: Iterable[str] = DEFAULT_METRICS, **options: Any) -> Result:
    """Score one model. It takes the options of `compare`.

    `recs` has `user_id`, `item_id`, and `rank` or `score`; or it is `Factors`, or a function from arrays of
    user ids and item ids to a matrix of scores. `truth` has `user_id`, `item_id` and, optionally, `grade`.

    >>> truth = pl.DataFrame({"user_id": "u", "item_id": list("abcde"), "grade": [3, 2, 3, 0, 1]})
    >>> recs = pl.DataFrame({"user_id": "u", "item_id": list("abcde"), "rank": [1, 2, 3, 4, 5]})
    >>> round(evaluate(recs, truth, metrics=["ndcg@5"])["ndcg@5"], 6)
    0.972364
    """
    return compare({"recs": recs}, truth, metrics, **options)["recs"]


def compare(
    models: Mapping[str, Source],
    truth: Source,
    metrics: Iterable[str] = DEFAULT_METRICS,
    *,
    seen: Source = None,
    keep_seen: bool = False,
    catalogue: Source = None,
    sampled: Iterable[str] = (),
    min_rating: float | None = None,
    baselines: bool = False,
    fallback: Literal["popular"] | None = None,
    columns: Mapping[str, str | int] | None = None,
    seed: int = 0,
    batch_users: int | None = None,
) -> Comparison:
    """Score several named models on the same users, with their paired differences.

    seen: the history, with `user_id` and `item_id`. Its items leave each user's relevance and list, unless
        `keep_seen`; it also gives `popular` its scores.
    catalogue: item ids. Left out, it is every item of `truth`, `seen` and any `Factors`.
    sampled: further candidates to score among, such as "uniform:100" or "popular:100" (drawn from `seed`).
    min_rating: lower grades count as 0.
    baselines: also score `popular` and `random`.
    fallback: "popular" serves the users that a model does not.
    columns: the names of columns that are not usual ones, by role: user, item, rank, score, grade, time.
    batch_users: how many users are scored at once. It changes no result.
    """
    wanted, samplings = parse_metrics(metrics), parse_samplings(sampled)
    needs_history = baselines or fallback or any(sampling.kind == "popular" for sampling in samplings)
    _check_options(models, needs_history and seen is None, baselines, fallback, batch_users)
    places = {name: str(model) if is_factor_file(model) else name for name, model in models.items()}
    models = {
        name: read_factors(str(model)) if is_factor_file(model) else model for name, model in models.items()
    }
    if catalogue is None and any(map(callable, models.values())):
        raise InputError("A scoring function needs to know what to rank. Pass the item ids as the catalogue.")

    reader = _Reader(FileOptions(columns=_known_roles(columns or {})))
    factor_items = [model.item_ids for model in models.values() if isinstance(model, Factors)]
    known = reader.truth(truth, seen, catalogue, min_rating, keep_seen, factor_items)
    items = known.everyone.catalogue
    study = Study(known, Plan(items, wanted, samplings, seed), batch_users)
    standby = Baseline(fallback, items) if fallback else None

    results = {}
    for name, model in models.items():
        if isinstance(model, Factors):
            check_factors(model, places[name], known.users, items.items, known.name)
        if isinstance(model, Factors) or callable(model):
            results[name] = study.score_ranker(ranker_for(model, items), standby)
        else:
            with reader.open(model, "lists", name) as table:
                results[name] = study.score_lists(table, standby)
    reader.refuse_unused_names()
    results |= {name: study.score_ranker(Baseline(name, items)) for name in BASELINES if baselines}
    return Comparison(results, known.counts, has_catalogue=catalogue is not None)


def _check_options(
    models: Mapping[str, Source],
    lacks_history: object,
    baselines: bool,
    fallback: str | None,
    batch: int | None,
) -> None:
    if not models and not baselines:
        raise InputError("There is no model to score. Pass at least one.")
    if fallback not in (None, "popular"):
        raise InputError(f"The fallback cannot be '{fallback}'. The only one is 'popular'.")
    if lacks_history:
        raise InputError(
            "Popularity comes from the history, and none was given. "
            "Pass the training interactions: `seen=` in Python, or --history on the command line."
        )
    if baselines and (taken := [name for name in models if name in BASELINES]):
        raise InputError(f"'{taken[0]}' is the name of a baseline. Give that model another name.")
    if batch is not None and batch < 1:
        raise InputError(f"batch_users is {batch}. Make it 1 or more.")


def _known_roles(columns: Mapping[str, str | int]) -> dict[str, str | int]:
    if unknown := [role for role in columns if role not in _ROLES]:
        raise InputError(f"A column is named for '{unknown[0]}', which is no role. Use {', '.join(_ROLES)}.")
    return dict(columns)


@dataclass(frozen=True)
class _Reader:
    """Reads every input with one set of column names."""

    options: FileOptions
    found: set[str] = field(default_factory=set)  # the roles whose named column some input has

    @contextmanager
    def open(self, source: Source, kind: Kind, name: str) -> Iterator[Table]:
        with open_table(source, kind, self.options, name=name, lenient=True) as table:
            self.found.update(
                role
                for role, own in table.names.items()
                if plain(own) == plain(str(self.options.columns.get(role)))
            )
            yield table

    def refuse_unused_names(self) -> None:
        """An input that lacks a named column falls back on usual names, which would hide a misspelt one."""
        for role, name in self.options.columns.items():
            if isinstance(name, str) and name and role not in self.found:
                raise InputError(f"No input has the {role} column '{name}'. Check its spelling.")

    def truth(
        self,
        truth: Source,
        seen: Source,
        catalogue: Source,
        min_rating: float | None,
        keep_seen: bool,
        factor_items: Sequence[pl.Series],
    ) -> Truth:
        with self.open(truth, "relevance", "truth") as table:
            relevance = Named(table.name, checked.relevance(table, min_rating))
        history = listed = None
        if seen is not None:
            with self.open(seen, "pairs", "seen") as table:
                history = Named(table.name, checked.whole_table(table, "user", "item", "time"))
        if catalogue is not None:
            with self.open(_as_table(catalogue), "catalogue", "catalogue") as table:
                listed = Named(table.name, checked.whole_table(table, "item"))
        return assemble(relevance, history, listed, exclude_seen=not keep_seen, further_items=factor_items)


def _as_table(catalogue: Source) -> Source:
    """A catalogue may also be the bare ids."""
    if isinstance(catalogue, str | PurePath | pl.LazyFrame) or hasattr(catalogue, "columns"):
        return catalogue
    ids = catalogue if hasattr(catalogue, "__array__") else list(catalogue)
    return pl.Series("item_id", ids, strict=False).to_frame()
