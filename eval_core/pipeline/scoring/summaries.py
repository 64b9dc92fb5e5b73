"""The batches' tallies → the summary tables of a run."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import add

import numpy as np
import polars as pl

from eval_core.engine.quality import quality_rows
from eval_core.metrics.beyond_accuracy import coverage, gini
from eval_core.metrics.segments import ALL
from eval_core.pipeline.scoring.batches import BatchOutcome
from eval_core.pipeline.scoring.job import Job
from eval_core.ranking.candidates import FULL
from eval_core.stats.comparisons import compare_models
from eval_core.stats.summaries import summarise

Counts = Mapping[str | None, Mapping[str, int]]  # by model; None is the run as a whole


def summary_tables(job: Job, outcomes: Sequence[BatchOutcome], counts: Counts) -> dict[str, pl.DataFrame]:
    merged = merged_counts(counts, *(outcome.counts for outcome in outcomes))
    tables = {
        "metrics": _metrics(job, merged[None]["catalogue_items"]),
        "comparisons": compare_models(job.workspace.each_batch("differences")),
        "ndcg_by_k": summarise(job.workspace.each_batch("curves")).select(
            "model", "value", "ci_low", "ci_high", k="metric"
        ),
        "data_quality": quality_rows(merged),
    }
    if job.attention and (rewards := [outcome.rewards for outcome in outcomes if outcome.rewards]):
        tables["exposure"] = reduce(add, rewards).table().with_columns(k=job.attention.k)
    return tables


def merged_counts(*parts: Counts) -> dict[str | None, Counter[str]]:
    merged: dict[str | None, Counter[str]] = defaultdict(Counter)
    for part in parts:
        for model, counts in part.items():
            merged[model].update(counts)
    return merged


def _metrics(job: Job, catalogue_size: int) -> pl.DataFrame:
    tables = [summarise(job.workspace.each_batch("tallies"))]
    if top_tallies := list(job.workspace.each_batch("top_tallies")):
        per_user = summarise(top_tallies).with_columns(worst=None, best=None)
        tables += [per_user, _spread(job, catalogue_size, dict(per_user["model", "users"].rows()))]
    rows = pl.concat(tables, how="diagonal_relaxed")
    # Models and metrics stay in the order of the configuration.
    model, candidates, metric = (pl.col("row").min().over(name) for name in ("model", "candidates", "metric"))
    in_order = rows.with_row_index("row").sort(pl.col("segment") != ALL, model, candidates, "segment", metric)
    return in_order.drop("row")


def _spread(job: Job, catalogue_size: int, users: dict[str, int]) -> pl.DataFrame:
    """Coverage and Gini, which are not means over users and so have no interval."""
    totals = {model: np.zeros((2, catalogue_size)) for model in users}
    for part in job.workspace.each_batch("top_items"):
        for (model,), own in part.group_by("model"):
            totals[model][:, own["item"].to_numpy()] += own["appearances", "absence"].to_numpy().T
    rows = [
        {"model": model, "metric": f"{name}@{job.top_k}", "value": value, "users": users[model]}
        for model, (appearances, absence) in totals.items()
        for name, value in (("coverage", coverage(absence)), ("gini", gini(appearances)))
    ]
    return pl.DataFrame(rows).with_columns(candidates=pl.lit(FULL), segment=pl.lit(ALL))
