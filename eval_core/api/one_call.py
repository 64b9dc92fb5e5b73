"""One call that makes a `Split` and scores models on it."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any, Literal

from eval_core.api.given_eligibility import Moment
from eval_core.api.given_tables import GivenTables
from eval_core.api.options import Metrics, Options
from eval_core.api.results import Comparison, Result
from eval_core.api.split import Split
from eval_core.errors import InputError
from eval_core.metrics import ProbabilityMetric, RankingMetric
from eval_core.metrics.names import DEFAULT_METRICS, parse_metrics
from eval_core.readers.inputs import Inputs
from eval_core.readers.scored import scores_of, with_common_items, with_repeats_apart
from eval_core.readers.tables.table import Table


def evaluate(
    recs: Any,
    truth: Any = None,
    metrics: Metrics = DEFAULT_METRICS,
    *,
    seen: Any = None,
    keep_seen: bool = False,
    catalogue: Any = None,
    items: Any = None,
    eligibility: Any = None,
    users: Any = None,
    eligible_at: Moment | None = None,
    outcomes: Mapping[str, Any] | None = None,
    harms: Iterable[str] = (),
    min_rating: float | None = None,
    candidates: Literal["full", "shown"] = "full",
    columns: Mapping[str, str | int] | None = None,
    batch_users: int | None = None,
    sampled: Iterable[str] = (),
    seed: int = 0,
    average: Literal["user", "request"] = "user",
    baselines: bool | Iterable[str] = False,
    fallback: Any = None,
    segments: bool = False,
) -> Result:
    """Score one model against a truth that you give.

    It makes a `Split` and scores the model on it. To score several models in turn, make the `Split` yourself.

    Args:
        recs: The model. Usually a table of `user_id`, `item_id`, and `rank` or `score`, or a dictionary such as
            `{user: [items]}` or `{user: {item: score}}`. It may also be a `TopK`, `Factors`, a `Recipe` or a function.
        truth: The relevant items, as for `Split`. Without a truth, `recs` is one table with a label and a score for
            each item that a request showed.
        metrics: Names such as "ndcg@10" or "recall(over=min)@20". The first is the main metric.
        seen, keep_seen, catalogue, items, eligibility, users, eligible_at, outcomes, harms: As for `Split`.
        min_rating, candidates, columns, batch_users: As for `Split`.
        sampled, seed, average, baselines, fallback, segments: As for `Split.compare`.

    Returns:
        The model's `Result`.

    Raises:
        InputError: An input cannot be read, or the model does not fit the truth.

    >>> import polars as pl
    >>> truth = pl.DataFrame({"user_id": "u", "item_id": list("abcde"), "grade": [3, 2, 3, 0, 1]})
    >>> recs = pl.DataFrame({"user_id": "u", "item_id": list("abcde"), "rank": [1, 2, 3, 4, 5]})
    >>> round(evaluate(recs, truth, metrics=["ndcg@5"])["ndcg@5"], 6)
    0.972364
    >>> evaluate(pl.DataFrame({"qid": 1, "label": [1, 0, 0], "score": [0.5, 0.9, 0.1]}), metrics=["auc"])["auc"]
    0.5
    """
    comparison = compare(
        {"recs": recs},
        truth,
        metrics,
        seen=seen,
        keep_seen=keep_seen,
        catalogue=catalogue,
        items=items,
        eligibility=eligibility,
        users=users,
        eligible_at=eligible_at,
        outcomes=outcomes,
        harms=harms,
        min_rating=min_rating,
        candidates=candidates,
        columns=columns,
        batch_users=batch_users,
        sampled=sampled,
        seed=seed,
        average=average,
        baselines=baselines,
        fallback=fallback,
        segments=segments,
    )
    return comparison["recs"]


def compare(
    models: Mapping[str, Any],
    truth: Any = None,
    metrics: Metrics = DEFAULT_METRICS,
    *,
    seen: Any = None,
    keep_seen: bool = False,
    catalogue: Any = None,
    items: Any = None,
    eligibility: Any = None,
    users: Any = None,
    eligible_at: Moment | None = None,
    outcomes: Mapping[str, Any] | None = None,
    harms: Iterable[str] = (),
    min_rating: float | None = None,
    candidates: Literal["full", "shown"] = "full",
    columns: Mapping[str, str | int] | None = None,
    batch_users: int | None = None,
    sampled: Iterable[str] = (),
    seed: int = 0,
    average: Literal["user", "request"] = "user",
    baselines: bool | Iterable[str] = False,
    fallback: Any = None,
    segments: bool = False,
) -> Comparison:
    """Score several named models on the same users, with the paired difference of each two.

    Args:
        models: The models by name. Each is in any form that `evaluate` takes.
        truth: The relevant items, as for `Split`. Without a truth, each model is a table of labels and scores, and all
            the tables must have the same requests and labels.
        metrics: As for `evaluate`.
        seen, keep_seen, catalogue, items, eligibility, users, eligible_at, outcomes, harms: As for `Split`.
        min_rating, candidates, columns, batch_users: As for `Split`.
        sampled, seed, average, baselines, fallback, segments: As for `Split.compare`.

    Returns:
        A `Comparison`.

    Raises:
        InputError: An input cannot be read, or a model does not fit the truth.

    >>> both = compare({"old": {"ann": ["a", "b"]}, "new": {"ann": ["b", "a"]}}, {"ann": ["b"]}, ["mrr@10"])
    >>> both["old"]["mrr@10"], both["new"]["mrr@10"]
    (0.5, 1.0)
    """
    split_options: dict[str, Any] = {
        "seen": seen,
        "keep_seen": keep_seen,
        "catalogue": catalogue,
        "items": items,
        "eligibility": eligibility,
        "users": users,
        "eligible_at": eligible_at,
        "outcomes": outcomes,
        "harms": harms,
        "min_rating": min_rating,
        "batch_users": batch_users,
    }
    metrics = parse_metrics(metrics)
    with ExitStack() as open_tables:
        if truth is None:
            split, models = _split_of_scored(models, Inputs(columns), split_options, metrics, open_tables)
        else:
            split = Split(truth, candidates=candidates, columns=columns, **split_options)
        return split.compare(
            models,
            metrics,
            sampled=sampled,
            seed=seed,
            average=average,
            baselines=baselines,
            fallback=fallback,
            segments=segments,
        )


def _split_of_scored(
    models: Mapping[str, Any], inputs: Inputs, options: dict[str, Any], metrics: Metrics, stack: ExitStack
) -> tuple[Split, dict[str, Any]]:
    """Return the split that tables of scored rows share, and each table's scores as a model."""
    if not models:
        raise InputError("There is no truth, and no table of labels and scores. Pass one of them.")
    opened = [stack.enter_context(inputs.open(model, "scored", name)) for name, model in models.items()]
    tables = with_common_items(opened)

    def split_of(labels: Table) -> Split:
        return Split._of(GivenTables(inputs, labels, Options(), candidates="shown", **options))

    split = split_of(tables[0])
    # The split finds an item that a request showed twice at no extra cost.
    if split.counts["relevance_rows_merged"]:
        _refuse_metrics_of_items(tables[0].name, metrics)
        tables = [with_repeats_apart(table) for table in tables]
        split = split_of(tables[0])
    return split, {name: scores_of(table) for name, table in zip(models, tables, strict=True)}


def _refuse_metrics_of_items(name: str, metrics: Metrics) -> None:
    for metric in parse_metrics(metrics):
        if metric.attributes or not isinstance(metric, RankingMetric | ProbabilityMetric):
            raise InputError(
                f"{name} shows an item more than once in one request. Each row is an impression of its own, so "
                f"'{metric}' would count the repeats as different items. Leave that metric out, name the "
                'request column with columns = { request = "..." }, or keep one row for each item.'
            )
