"""Everything that the page says and shows, as the data that its scripts lay out."""

from collections.abc import Collection
from itertools import cycle

import polars as pl

from eval_core.metrics.kinds import CatalogueMetric, TopMetric
from eval_core.metrics.segments import LEAST_USERS
from eval_core.report import glossary, movement, notices, sections
from eval_core.report.first_screen import first_screen
from eval_core.report.head_to_head import pairs
from eval_core.report.published_rows import PublishedRows, ReportedRun
from eval_core.results import Row
from eval_core.results.named_metrics import metric_class, outcome_of
from eval_core.tasks import BASELINES

_COLOURS = 12  # --model-1 and so on, in assets/page.css


def content(rows: PublishedRows) -> Row:
    """Return the page's data. `days` has the dates that it holds in full."""
    dates = rows.trend_runs.select(
        "date", "run_id", "definition", metric="main_metric", provisional=~pl.col("complete")
    )
    harms = {name for run in rows.runs for name in run.results.harms}
    return {
        "dates": dates.rows(named=True),
        "newest": rows.newest,
        "stale_after": notices.stale_after(rows),
        "versions": rows.runs[-1].facts["versions"],
        "models": _models(rows),
        "metrics": {name: _metric(name, harms) for name in _metric_names(rows)},
        "history": sections.estimates_by_place(
            rows.history.drop_nulls("value"), "date", dates["date"].to_list()
        ),
        "changes": movement.changes(rows),
        "least_users": LEAST_USERS,
        "alert": movement.alert_status(rows),
        "verdicts": [_verdict(row) for row in rows.verdicts.rows(named=True)],
        "experiments": sections.experiments(rows.experiments),
        "days": {str(run.date): _in_full(run, rows) for run in rows.runs},
    }


def _in_full(run: ReportedRun, rows: PublishedRows) -> Row:
    results = run.results
    lines = notices.notices(run, rows)
    return {
        "answer": first_screen(run),
        "notices": [vars(notice) for notice in lines],
        "warning": notices.short_warning(results, lines),
        "ties": sections.ties(results),
        "leaks": sections.leaks(results),
        "pairs": pairs(run),
        "segments": sections.segments(run, all_of_them=run is rows.runs[-1]),
        "by_k": sections.by_k(results),
        "sampled": sections.sampled(results),
        "rewards": sections.rewards(results),
        "curve": sections.position_curve(results),
        "stages": sections.stages(results),
        "quality": sections.quality(run),
    }


def _models(rows: PublishedRows) -> list[Row]:
    """Return every model and baseline with its colour. Those of the newest date come first."""
    configured = rows.trend_runs.select("date", name=pl.col("models").list.eval(pl.element().struct["name"]))
    last_scored = rows.history.group_by("model").agg(pl.col("date").max()).join(configured, "date")
    is_model = dict.fromkeys(rows.runs[-1].results.models, True)
    for name, _, configured_then in last_scored.sort("date", "model", descending=[True, False]).rows():
        is_model.setdefault(name, name in configured_then)

    model_colours = cycle(f"model-{number + 1}" for number in range(_COLOURS))
    baseline_colours = cycle(("baseline-1", "baseline-2", "baseline-3"))
    described: list[Row] = []
    for name in is_model:
        if is_model[name]:
            described.append({"name": name, "colour": next(model_colours), "baseline": None})
        else:
            colour = "random" if name == "random" else next(baseline_colours)
            meaning = BASELINES[name].description if name in BASELINES else "a simple rule"
            described.append({"name": name, "colour": colour, "baseline": meaning})
    return described


def _metric_names(rows: PublishedRows) -> list[str]:
    """Return every metric on the page: those of the page's date in their order, and then any others."""
    results = rows.runs[-1].results
    names = [results.metric, *results.overall["metric"], *rows.history["metric"].unique().sort()]
    for run in rows.runs:
        names.extend(run.segments["metric"].unique().sort())
    return list(dict.fromkeys(names))


def _metric(name: str, harms: Collection[str]) -> Row:
    definition = metric_class(name)
    higher_is_better = definition.higher_is_better if definition else True
    is_harm = outcome_of(name) in harms
    return {
        "meaning": glossary.metric_meaning(name, is_harm=is_harm),
        "higher_is_better": not higher_is_better if is_harm else higher_is_better,
        "is_accuracy": not (definition and issubclass(definition, TopMetric | CatalogueMetric)),
    }


def _verdict(row: Row) -> Row:
    verdict = dict(row)
    checks = verdict.pop("checks")
    verdict["users"] = checks[0]["users"] if checks else None
    if row["reasons"]:
        verdict["reasons"] = [glossary.without_keys(reason) for reason in row["reasons"]]
    return verdict
