"""The numbers behind one date's tables and charts. An estimate is a value and the ends of its interval."""

from collections import defaultdict
from typing import Any

import polars as pl

from eval_core.report import glossary
from eval_core.report.published_rows import ReportedRun
from eval_core.results import Row
from eval_core.results.bounds import cut_intervals
from eval_core.results.experiments import NO_ANSWER, Experiments, KpiAgreement
from eval_core.results.findings import CurveNote, NotableCount, Reversal
from eval_core.results.noticing import ties_matter
from eval_core.results.phrases import listed
from eval_core.results.view import Results

LARGEST_SEGMENTS = 12  # of each dimension. Earlier dates and pairs of models show only these
_ESTIMATE = ("value", "ci_low", "ci_high")
_OF_REWARD = ("value", "low", "high", "support", "effective_size", "curve_low", "curve_high", "advice")


def estimates_by_place(rows: pl.DataFrame, column: str, keys: list[Any]) -> Row:
    """Return, by metric and model, a list with an estimate or None for each of the `keys` of `column`."""
    places = {key: place for place, key in enumerate(keys)}
    estimates: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(lambda: [None] * len(keys)))
    for metric, model, key, *estimate in cut_intervals(rows)["metric", "model", column, *_ESTIMATE].rows():
        estimates[metric][model][places[key]] = estimate
    return estimates


def segments(run: ReportedRun, *, all_of_them: bool) -> Row:
    """Return the segments in order, and their estimates by metric, model and segment."""
    rows = run.segments if all_of_them else run.segments.filter(pl.col("place") <= LARGEST_SEGMENTS)
    sizes = dict(rows["segment", "size"].unique(maintain_order=True).rows())
    names = [name for name in dict.fromkeys((*glossary.SEGMENTS, *sizes)) if name in sizes]
    return {
        "rows": [{"key": name, "name": glossary.segment_name(name), "users": sizes[name]} for name in names],
        "estimates": estimates_by_place(rows, "segment", names),
        "left_out": run.segments["segment"].n_unique() - len(names),
        "upsets": _upsets(run.results),
    }


def _upsets(results: Results) -> list[str]:
    """Return, as sentences, the segments in which the answer's first model is clearly beaten."""
    best = next(iter(results.answer.order), "")
    lost = results.main(results.tables.table("segment_comparisons")).filter(
        (pl.col("model") == best) | (pl.col("versus") == best), ~pl.col("winner").is_in([best, "random"])
    )
    widest = lost.sort(-pl.col("difference").abs(), "winner").unique("segment", keep="first")
    segments_won: dict[str, list[str]] = defaultdict(list)
    for model, segment in widest.sort(-pl.col("users"), "segment")["winner", "segment"].rows():
        segments_won[model].append(f"“{glossary.segment_name(segment)}”")
    sentences = []
    for model, names in segments_won.items():
        noun = "segment" if len(names) == 1 else "segments"
        sentences.append(f"On {results.metric}, {model} clearly beats {best} in the {noun} {listed(names)}.")
    return sentences


def by_k(results: Results) -> Row:
    """Return the cutoffs, and each model's estimate of NDCG at each."""
    rows = cut_intervals(results.tables.table("ndcg_by_k").with_columns(metric=pl.lit("ndcg")))
    cutoffs = sorted(set(rows["k"]))
    known = rows.select("model", "k", *_ESTIMATE).rows_by_key(["model", "k"], unique=True)
    models = [model for model in results.standings if cutoffs and (model, cutoffs[0]) in known]
    return {
        "cutoffs": cutoffs,
        "estimates": {model: [known.get((model, k)) for k in cutoffs] for model in models},
    }


def sampled(results: Results) -> list[Row]:
    """Return the main metric for each kind of sampled candidates. A list's value comes with its range."""

    def estimate(row: Row) -> list[float]:
        return [row["value"], row["worst"], row["best"]] if row["model"] in results.lists else [row["value"]]

    order = results.answer.order
    # The clear reversals come first, and among them those of the best models.
    reversals = sorted(
        results.found(Reversal),
        key=lambda found: (not found.is_clear, sorted(map(order.index, (found.model, found.versus)))),
    )
    return [
        {
            "candidates": candidates,
            "reversals": [
                {"model": found.model, "versus": found.versus, "is_clear": found.is_clear}
                for found in reversals
                if found.candidates == candidates
            ],
            "estimates": {row["model"]: estimate(row) for row in rows},
        }
        for candidates, rows in results.sampled.rows_by_key("candidates", named=True).items()
    ]


def rewards(results: Results) -> Row | None:
    """Return each model's estimated reward or its bounds, and what the estimates rest on."""
    if not results.rewards:
        return None
    return {
        "k": results.rewards[0]["k"],
        "requests": results.rewards[0]["requests"],
        "models": {row["model"]: {column: row[column] for column in _OF_REWARD} for row in results.rewards},
    }


def position_curve(results: Results) -> Row:
    """Return which curve the rewards rest on, and what shuffled requests show of the real curve."""
    rows = results.tables.table("position_curves").sort("position")
    return {
        "source": results.rewards[0]["curve"] if results.rewards else None,
        "notes": [glossary.without_keys(str(note)) for note in results.found(CurveNote)],
        "requests": rows["requests"].max(),
        "measured": rows.select(_ESTIMATE).rows(),
        "assumed": rows["assumed"].to_list(),
    }


def experiments(found: Experiments) -> Row | None:
    """Return each KPI's answer, and its tests with their offline change on each metric."""
    if found.tests.is_empty():
        return None
    keys = ["experiment", "control", "treatment"]

    def tests_of(kpi: KpiAgreement) -> list[Row]:
        offline = found.results.filter(kpi=kpi.kpi).select(*keys, "metric", "change").rows_by_key(keys)
        tests = kpi.tests.select(*keys, "start", "date", "lift", "ci_low", "ci_high").rows(named=True)
        return [test | {"changes": dict(offline[tuple(test[key] for key in keys)])} for test in tests]

    kpis = [
        {
            "kpi": kpi.kpi,
            "headline": kpi.headline,
            "details": kpi.details,
            "metrics": kpi.metrics.drop("kpi").to_dicts(),
            "tests": tests_of(kpi),
        }
        for kpi in found.by_kpi
    ]
    return {
        "kpis": kpis,
        "no_answer": NO_ANSWER,
        "lacking": [lacking._asdict() for lacking in found.lacking_runs],
    }


def stages(results: Results) -> list[Row]:
    """Return what each two-stage model loses, and its sources, in the answer's order."""
    return [
        {
            "model": model,
            "headline": found.headline,
            "scope": found.scope,
            "sources": found.table.rows(named=True),
        }
        for model in results.answer.order
        if (found := results.stages.get(model))
    ]


def leaks(results: Results) -> list[Row]:
    """Return each step in a model's hits that the search for leaks found. A recipe is never `suspected`."""
    columns = ("model", "suspected", "message", "days")
    return [{column: row[column] for column in columns} for row in results.leak_steps]


def quality(run: ReportedRun) -> Row:
    """Return the models, and each count. A model's count of 0 is left out."""
    notable = {(finding.model, finding.kind) for finding in run.results.found(NotableCount)}
    rows = run.results.quality.filter(
        pl.col("model").is_null() | (pl.col("count") > 0), pl.col("name") != "refused"
    )
    models = [
        {
            "model": model,
            "kind": None if facts["refused"] else facts["kind"],
            "trained": facts["trained_until"],
        }
        for model, facts in run.model_facts.items()
    ]
    counts = [
        [model, count, out_of, glossary.without_keys(meaning), (model, name) in notable]
        for model, name, count, out_of, meaning in rows["model", "name", "count", "out_of", "meaning"].rows()
    ]
    return {"models": models, "counts": counts}


def ties(results: Results) -> Row:
    """Return the least and the most that each model could score, where the order within ties matters."""
    return {
        model: [row["worst"], row["best"]]
        for model, row in results.standings.items()
        if model in results.models and ties_matter(row)
    }
