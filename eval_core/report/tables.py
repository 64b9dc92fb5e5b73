"""The numbers behind one date's tables and charts. An estimate is a value and the ends of its interval."""

from collections import defaultdict
from typing import Any

import polars as pl

from eval_core.gate.answer import UNSAMPLED
from eval_core.report import findings, glossary
from eval_core.report.findings import Row
from eval_core.report.reading import Day
from eval_core.report.wording import listed

LARGEST_SEGMENTS = 12  # of each dimension: all that earlier dates and pairs of models show
ESTIMATE = ("value", "ci_low", "ci_high")


def segments(day: Day, *, every: bool) -> Row:
    """Return the segments in order, and their estimates by metric, model and segment."""
    rows = day.segments if every else day.segments.filter(pl.col("place") <= LARGEST_SEGMENTS)
    sizes = dict(rows["segment", "size"].unique(maintain_order=True).rows())
    names = [name for name in dict.fromkeys((*glossary.SEGMENTS, *sizes)) if name in sizes]
    places = {name: place for place, name in enumerate(names)}
    estimates: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(lambda: [None] * len(names)))
    for metric, model, segment, *estimate in rows.select("metric", "model", "segment", *ESTIMATE).rows():
        estimates[metric][model][places[segment]] = estimate
    return {
        "rows": [{"key": name, "name": glossary.segment_name(name), "users": sizes[name]} for name in names],
        "estimates": estimates,
        "left_out": day.segments["segment"].n_unique() - len(names),
        "upsets": _upsets(day),
    }


def _upsets(day: Day) -> list[str]:
    """Say where another model clearly beats the one that leads on the main metric."""
    best = next(iter(day.standings), "")
    lost = day.segment_comparisons.filter(
        (pl.col("model") == best) | (pl.col("versus") == best),
        ~pl.col("winner").is_in([best, "random"]),
        pl.col("candidates").is_in(UNSAMPLED),
    )
    widest = lost.sort(-pl.col("difference").abs(), "winner").unique("segment", keep="first")
    won: dict[str, list[str]] = defaultdict(list)
    for model, segment in widest.sort(-pl.col("users"), "segment")["winner", "segment"].rows():
        won[model].append(f"“{glossary.segment_name(segment)}”")
    return [f"On {day.metric}, {model} clearly beats {best} for {listed(own)}." for model, own in won.items()]


def by_k(day: Day) -> Row:
    """Return the cutoffs, and each model's estimate at each."""
    cutoffs, rows = sorted(set(day.ndcg_by_k["k"])), day.ndcg_by_k.select("model", "k", *ESTIMATE)
    known = rows.rows_by_key(["model", "k"], unique=True)
    models = [model for model in day.standings if cutoffs and (model, cutoffs[0]) in known]
    return {
        "cutoffs": cutoffs,
        "estimates": {model: [known.get((model, k)) for k in cutoffs] for model in models},
    }


def sampled(day: Day) -> list[Row]:
    """Return the main metric for each kind of sampled candidates. A list's value comes with its range."""
    reversals = list(findings.reversals(day.comparisons, day.metric))
    rows = day.metrics.filter(~pl.col("candidates").is_in(UNSAMPLED), metric=day.metric)
    lists = [name for name, model in day.models.items() if model["kind"] == "lists"]
    return [
        {
            "candidates": candidates,
            "reversals": [vars(own) for own in reversals if own.candidates == candidates],
            "estimates": {
                row["model"]: [row["value"], *((row["worst"], row["best"]) if row["model"] in lists else ())]
                for row in own
            },
        }
        for candidates, own in rows.rows_by_key("candidates", named=True).items()
    ]


def rewards(day: Day) -> list[Row]:
    """Return each model's own estimate: the largest first, and then those that have only bounds."""
    own = day.exposure.filter(pl.col("versus").is_null()).drop("date", "versus", "run_id")
    return list(own.sort("value", "low", "model", descending=True, nulls_last=True).rows(named=True))


def leaks(day: Day) -> list[Row]:
    """Return each step that the search found. That of a recipe is not `suspected`."""
    steps = day.leaks.drop_nulls("message").filter(pl.col("model").is_in(list(day.models)))
    return list(steps["model", "suspected", "message", "days"].rows(named=True))


def quality(day: Day) -> Row:
    """Return the models, and each count. A model's count of 0 is left out."""
    noteworthy = {(count.model, count.name) for count in findings.noteworthy_counts(day.data_quality)}
    rows = day.data_quality.filter(
        pl.col("model").is_null() | (pl.col("count") > 0), pl.col("name") != "refused"
    )
    return {
        "models": [
            {"model": name, "kind": None if own["refused"] else own["kind"], "trained": own["trained_until"]}
            for name, own in day.models.items()
        ],
        "counts": [
            [model, count, whole, glossary.plain(meaning), (model, name) in noteworthy]
            for model, name, count, whole, meaning in rows[
                "model", "name", "count", "out_of", "meaning"
            ].rows()
        ],
    }


def ties(day: Day) -> Row:
    """Return the least and the most that each model could score, where the order within ties matters."""
    rows = (row for model, row in day.standings.items() if model in day.models and row["best"] is not None)
    return {row["model"]: [row["worst"], row["best"]] for row in rows if findings.ties_matter(row)}
