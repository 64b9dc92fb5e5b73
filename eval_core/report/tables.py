"""The rows of the page's plainer tables."""

from dataclasses import dataclass

import polars as pl

from eval_core.gate.answer import UNSAMPLED
from eval_core.report.findings import Row
from eval_core.report.reading import Results

BEYOND_ACCURACY = ("coverage", "gini", "novelty", "average_popularity")


@dataclass(frozen=True)
class Grid:
    """Cells by model and then by column."""

    columns: list[str]
    rows: dict[str, dict[str, Row]]


def accuracy(results: Results) -> Grid:
    rows = results.metrics.filter(~_kind().is_in(BEYOND_ACCURACY), pl.col("candidates").is_in(UNSAMPLED))
    return _grid(results, rows, "metric")


def beyond_accuracy(results: Results) -> Grid:
    rows = results.metrics.filter(_kind().is_in(BEYOND_ACCURACY))
    place = _kind().replace_strict(BEYOND_ACCURACY, range(len(BEYOND_ACCURACY)), default=None)
    return _grid(results, rows.sort(place), "metric")


def model_counts(results: Results) -> Grid:
    """Only what is counted for some model: a column of zeros says nothing."""
    rows = results.quality.filter(pl.col("model").is_not_null(), pl.col("name") != "refused")
    return _grid(results, rows.filter(pl.col("count").max().over("name") > 0), "meaning")


def rewards(results: Results) -> list[Row]:
    """Each model's own estimate: the largest first, and then those that have only bounds."""
    own = results.exposure.filter(pl.col("versus").is_null())
    return list(own.sort("value", "low", "model", descending=True, nulls_last=True).rows(named=True))


def _kind() -> pl.Expr:
    return pl.col("metric").str.split("@").list.first()


def _grid(results: Results, rows: pl.DataFrame, column: str) -> Grid:
    by_model = rows.rows_by_key("model", named=True)
    models = [model for model in (*results.standings, *results.sampled_only) if model in by_model]
    cells: dict[str, dict[str, Row]] = {
        model: {row[column]: row for row in by_model[model]} for model in models
    }
    return Grid(rows[column].unique(maintain_order=True).to_list(), cells)
