"""One call that makes a `Split` and scores models on it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

from eval_core.api.options import Metrics, Options
from eval_core.api.own_tables import OwnTables, with_row_items
from eval_core.api.results import Comparison, Result
from eval_core.api.split import Source, Split
from eval_core.metrics.names import DEFAULT_METRICS
from eval_core.readers.inputs import Inputs


def evaluate(
    recs: Any,
    truth: Source = None,
    metrics: Metrics = DEFAULT_METRICS,
    *,
    seen: Source = None,
    keep_seen: bool = False,
    catalogue: Source = None,
    items: Source = None,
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
    """Score one model. `Split` and `Split.compare` describe the keywords.

    `recs` has `user_id`, `item_id`, and `rank` or `score`, or is a model of any other kind. Without `truth`, it
    is one table that holds a label and a score for each item that a request showed.

    >>> import polars as pl
    >>> truth = pl.DataFrame({"user_id": "u", "item_id": list("abcde"), "grade": [3, 2, 3, 0, 1]})
    >>> recs = pl.DataFrame({"user_id": "u", "item_id": list("abcde"), "rank": [1, 2, 3, 4, 5]})
    >>> round(evaluate(recs, truth, metrics=["ndcg@5"])["ndcg@5"], 6)
    0.972364
    >>> evaluate(pl.DataFrame({"qid": 1, "label": [1, 0, 0], "score": [0.5, 0.9, 0.1]}), metrics=["auc"])["auc"]
    0.5
    """
    tables: dict[str, Any] = {"seen": seen, "keep_seen": keep_seen, "catalogue": catalogue, "items": items}
    tables |= {"min_rating": min_rating, "batch_users": batch_users}
    options: dict[str, Any] = {"sampled": sampled, "seed": seed, "average": average, "fallback": fallback}
    if truth is not None:
        split = Split(truth, candidates=candidates, columns=columns, baselines=baselines, **tables)
        return split.evaluate(recs, metrics, segments=segments, **options)
    inputs = Inputs(columns)
    with inputs.open(recs, "scored", "table") as table:
        table = table if "item" in table.roles else with_row_items(table)
        split = Split._of(OwnTables(inputs, table, Options(), candidates="shown", **tables))
        scores = replace(
            table,
            rows=table.rows.drop("grade"),
            frame=None if table.frame is None else table.frame.drop("grade"),
        )
        return split.evaluate(scores, metrics, segments=segments, **options)


def compare(
    models: Mapping[str, Any],
    truth: Source,
    metrics: Metrics = DEFAULT_METRICS,
    *,
    seen: Source = None,
    keep_seen: bool = False,
    catalogue: Source = None,
    items: Source = None,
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
    """Score several named models on the same users, with their paired differences.

    `Split` and `Split.compare` describe the keywords.
    """
    split = Split(
        truth,
        seen=seen,
        keep_seen=keep_seen,
        catalogue=catalogue,
        items=items,
        min_rating=min_rating,
        candidates=candidates,
        columns=columns,
        batch_users=batch_users,
    )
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
