"""The table of every metric for every model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from eval_core.cli.blocks import Block, Grid, GridRow, Line
from eval_core.cli.output import numbers
from eval_core.metrics.segments import ALL
from eval_core.ranking.candidates import FULL, is_sampling
from eval_core.results import Row
from eval_core.results.bounds import cut_intervals
from eval_core.results.named_metrics import is_lower_better
from eval_core.results.noticing import ties_matter
from eval_core.results.view import Results


class _MetricLine(NamedTuple):
    label: str
    style: str
    cells: dict[str, str]  # by model


def leaderboard(results: Results, width: int, order: Sequence[str] = ()) -> list[Block]:
    """Return the metrics with a column per model, in as many tables as it takes to fit the width.

    The models of `order` come first, and then the others by the main metric.
    """
    rows = _overall_or_by_segment(cut_intervals(results.metrics))
    main = results.metric if results.metric in rows["metric"] else rows["metric"][0]
    all_candidates = sorted(
        rows["candidates"].unique(maintain_order=True), key=lambda name: (name != FULL, is_sampling(name))
    )
    place = pl.col("candidates").replace_strict(all_candidates, range(len(all_candidates)))
    badness = pl.col("value") if is_lower_better(results.metric) else -pl.col("value")
    by_metric = rows.filter(metric=main).sort(place, badness, "model")["model"].to_list()
    models = list(dict.fromkeys([*(model for model in order if model in by_metric), *by_metric]))
    lines: list[_MetricLine] = []
    for group in rows.sort(place, maintain_order=True).partition_by("candidates", "metric"):
        is_main = group["metric"][0] == main and group["candidates"][0] == all_candidates[0]
        lines += _lines(group.rows(named=True), results, is_main=is_main)
    return _fitted(lines, models, width)


def _overall_or_by_segment(metrics: pl.DataFrame) -> pl.DataFrame:
    """Return the rows over all users. A metric that has none, such as `exposure`, gets a row per segment."""
    is_overall = pl.col("segment") == ALL
    label = pl.when(is_overall).then("metric").otherwise(pl.format("{} {}", "metric", "segment"))
    return metrics.filter(is_overall | ~is_overall.any().over("metric")).with_columns(metric=label)


def _fitted(lines: Sequence[_MetricLine], models: list[str], width: int) -> list[Block]:
    widest_label = max(len(line.label) for line in lines)
    cells = [cell for line in lines for cell in line.cells.values()]
    widest_cell = max(map(len, [*models, *cells]))
    fitting = max(1, (width - widest_label) // (widest_cell + 2))
    blocks: list[Block] = []
    for first in range(0, len(models), fitting):
        columns = models[first : first + fitting]
        blocks += [Line(), Grid(["", *columns], [_row(line, columns) for line in lines])]
    return blocks


def _row(line: _MetricLine, models: list[str]) -> GridRow:
    return GridRow([line.label, *(line.cells.get(model, "") for model in models)], line.style)


def _lines(rows: Sequence[Row], results: Results, *, is_main: bool) -> Iterator[_MetricLine]:
    """Yield the line of one metric among one kind of candidates, and the lines that go beneath it."""
    metric = rows[0]["metric"]
    candidates = rows[0]["candidates"]
    label = metric if candidates == FULL else f"{metric} among {candidates}"
    yield _MetricLine(label, "bold" if is_main else "", _numbers(rows, "value"))
    if is_main:
        yield from _interval_and_lift(rows)
    if is_sampling(candidates):
        cause = "unlisted items"
        with_range = [row for row in rows if row["model"] in results.lists]
    else:
        cause = "ties"
        with_range = [row for row in rows if is_main and row["model"] in results.models and ties_matter(row)]
    if with_range:
        yield _MetricLine(f"  worst case for {cause}", "dim", _numbers(with_range, "worst"))
        yield _MetricLine(f"  best case for {cause}", "dim", _numbers(with_range, "best"))


def _interval_and_lift(rows: Sequence[Row]) -> Iterator[_MetricLine]:
    with_interval = [row for row in rows if row["ci_high"] is not None]
    if with_interval:
        for label, end in (("  95% interval from", "ci_low"), ("  95% interval to", "ci_high")):
            yield _MetricLine(label, "dim", _numbers(with_interval, end))
    values = {row["model"]: row["value"] for row in rows}
    if popular := values.pop("popular", None):
        lifts = {model: f"{value / popular - 1:+.0%}" for model, value in values.items()}
        yield _MetricLine("  lift over popular", "dim", lifts)


def _numbers(rows: Sequence[Row], column: str) -> dict[str, str]:
    return numbers({row["model"]: row[column] for row in rows})
