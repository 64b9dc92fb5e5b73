"""Everything that the page says and shows, as the data that its scripts lay out."""

from collections import defaultdict
from itertools import cycle
from typing import Any

import polars as pl

from eval_core.metrics.kinds import CatalogueMetric, TopMetric
from eval_core.metrics.names import REGISTRY
from eval_core.report import change, glossary, notices, tables
from eval_core.report.answer import first_screen
from eval_core.report.findings import Row
from eval_core.report.pairs import pairs
from eval_core.report.reading import Day, Results

_COLOURS = 12  # --model-1 and so on, in assets/page.css


def content(results: Results) -> Row:
    now = results.days[-1]
    names = [now.metric, *now.metrics["metric"], *results.history["metric"].unique().sort()]
    names += [*(name for day in results.days for name in day.segments["metric"].unique().sort())]
    dates = results.runs.select(
        "date", "run_id", "definition", metric="main_metric", provisional=~pl.col("complete")
    )
    return {
        "dates": dates.rows(named=True),
        "newest": results.newest,
        "stale_after": notices.stale_after(results),
        "versions": now.run["versions"],
        "models": _models(results),
        "metrics": {name: _metric(name) for name in dict.fromkeys(names)},
        "history": _history(results),
        "changes": change.changes(results),
        "alert": change.alert_status(results),
        "verdicts": [_verdict(row) for row in results.verdicts.rows(named=True)],
        "days": {str(day.date): _day(day, results) for day in results.days},
    }


def _day(day: Day, results: Results) -> Row:
    return {
        "answer": first_screen(day),
        "notices": [vars(notice) for notice in notices.notices(day, results)],
        "ties": tables.ties(day),
        "leaks": tables.leaks(day),
        "pairs": pairs(day),
        "segments": tables.segments(day, every=day is results.days[-1]),
        "by_k": tables.by_k(day),
        "sampled": tables.sampled(day),
        "rewards": tables.rewards(day),
        "quality": tables.quality(day),
    }


def _models(results: Results) -> list[Row]:
    """Return every model and baseline with its colour. Those of the newest date come first."""
    configured = results.runs.select("date", name=pl.col("models").list.eval(pl.element().struct["name"]))
    scored = results.history.group_by("model").agg(pl.col("date").max()).join(configured, "date")
    is_model = dict.fromkeys(results.days[-1].models, True)
    for model, _, names in scored.sort("date", "model", descending=[True, False]).rows():
        is_model.setdefault(model, model in names)
    colours = {
        True: cycle(f"model-{number + 1}" for number in range(_COLOURS)),
        False: cycle(("baseline-1", "baseline-2", "baseline-3")),
    }
    return [
        {
            "name": name,
            "colour": name if name == "random" else next(colours[own]),
            "baseline": None if own else glossary.BASELINES.get(name, "a simple rule"),
        }
        for name, own in is_model.items()
    ]


def _metric(name: str) -> Row:
    kind = REGISTRY.get(glossary.metric_kind(name))
    return {
        "meaning": glossary.metric_meaning(name),
        "higher_is_better": kind.higher_is_better if kind else True,
        "is_accuracy": not (kind and issubclass(kind, TopMetric | CatalogueMetric)),
    }


def _history(results: Results) -> Row:
    """Return the estimates by metric, model and date. A date without one has None."""
    places = {date: place for place, date in enumerate(results.runs["date"])}
    series: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(lambda: [None] * len(places)))
    rows = results.history.drop_nulls("value").select("metric", "model", "date", *tables.ESTIMATE)
    for metric, model, date, *estimate in rows.rows():
        series[metric][model][places[date]] = estimate
    return series


def _verdict(row: Row) -> Row:
    reasons = row["reasons"] and list(map(glossary.plain, row["reasons"]))
    return {
        **row,
        "reasons": reasons,
        "checks": None,
        "users": row["checks"][0]["users"] if row["checks"] else None,
    }
