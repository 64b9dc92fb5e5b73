"""The Python interface: model outputs and relevance in, metrics out."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import polars as pl

from eval_core.api.in_memory import Study
from eval_core.api.results import Comparison, Result
from eval_core.engine.models import check_factors, is_factor_file, ranker_for
from eval_core.engine.scoring import Plan
from eval_core.engine.truth import Named, Truth, assemble
from eval_core.errors import InputError
from eval_core.metrics.names import DEFAULT_METRICS, parse_metrics
from eval_core.ranking.baselines import BASELINES, Baseline
from eval_core.ranking.candidates import parse_samplings
from eval_core.ranking.factors import Factors
from eval_core.readers.factors import read_factors
from eval_core.readers.inputs import Inputs
from eval_core.readers.tables import checked

Source = Any  # a polars, pandas or Arrow frame, or a path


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

    reader = Inputs(columns)
    factor_items = [model.item_ids for model in models.values() if isinstance(model, Factors)]
    known = _read_truth(reader, truth, seen, catalogue, min_rating, keep_seen, factor_items)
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
    for result in results.values():
        result.readings = reader.readings
    return Comparison(results, known.counts, has_catalogue=catalogue is not None, readings=reader.readings)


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


def _read_truth(
    reader: Inputs,
    truth: Source,
    seen: Source,
    catalogue: Source,
    min_rating: float | None,
    keep_seen: bool,
    factor_items: Sequence[pl.Series],
) -> Truth:
    with reader.open(truth, "relevance", "truth") as table:
        relevance = Named(table.name, checked.relevance(table, min_rating))
    history = listed = None
    if seen is not None:
        with reader.open(seen, "pairs", "seen") as table:
            history = Named(table.name, checked.whole_table(table, "user", "item", "time"))
    if catalogue is not None:
        with reader.open(catalogue, "catalogue", "catalogue") as table:
            listed = Named(table.name, checked.whole_table(table, "item"))
    return assemble(relevance, history, listed, exclude_seen=not keep_seen, further_items=factor_items)
