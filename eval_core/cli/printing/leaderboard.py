"""Results for a person: one table of models and metrics, and then whatever they should know about it."""

from collections.abc import Collection, Iterator, Sequence

import polars as pl
from rich.text import Text

from eval_core.cli.output import number, plain, print_table, say, terminal_width
from eval_core.metrics import Metric
from eval_core.metrics.segments import ALL
from eval_core.ranking.baselines import BASELINES
from eval_core.ranking.candidates import FULL, is_sampling
from eval_core.report.findings import Row, noteworthy_counts, reversals, ties_matter

Line = tuple[str, str, dict[str, str]]  # label, style, and a cell by model


def print_leaderboard(
    summary: pl.DataFrame, main: str, lists: Collection[str], *, every_sampled: bool
) -> None:
    """Print rows of `metrics` with a column per model, best first.

    `lists` are the models whose sampled results need a range."""
    # A metric such as `exposure` has only segments, which then stand in for it.
    is_whole = pl.col("segment") == ALL
    summary = summary.filter(is_whole | ~is_whole.any().over("metric")).with_columns(
        metric=pl.when(is_whole).then("metric").otherwise(pl.format("{} {}", "metric", "segment"))
    )
    sign = 1 if Metric.parse(main).higher_is_better is False else -1
    main = main if main in summary["metric"] else summary["metric"][0]
    kinds = sorted(
        summary["candidates"].unique(maintain_order=True), key=lambda own: (own != FULL, is_sampling(own))
    )
    place = pl.col("candidates").replace_strict(kinds, range(len(kinds)))
    in_order = summary.filter(metric=main).sort(place, sign * pl.col("value"), "model")
    models = in_order["model"].unique(maintain_order=True).to_list()
    shown = summary if every_sampled else summary.filter((place == 0) | (pl.col("metric") == main))
    lines = [
        line
        for group in shown.sort(place, maintain_order=True).partition_by("candidates", "metric")
        for line in _lines(group.rows(named=True), main, kinds[0], lists)
    ]
    widest_cell = max(
        len(cell) for cell in (*models, *(cell for *_, cells in lines for cell in cells.values()))
    )
    fitting = max(1, (terminal_width() - max(len(label) for label, *_ in lines)) // (widest_cell + 2))
    for first in range(0, len(models), fitting):
        columns = models[first : first + fitting]
        print_table(["", *columns], (_cells(line, columns) for line in lines))
        say()


def _cells(line: Line, models: list[str]) -> list[Text]:
    label, style, cells = line
    return [plain(text, style) for text in (label, *(cells.get(model, "") for model in models))]


def _lines(rows: Sequence[Row], main: str, main_candidates: str, lists: Collection[str]) -> Iterator[Line]:
    candidates, metric = rows[0]["candidates"], rows[0]["metric"]
    is_main = (metric, candidates) == (main, main_candidates)
    values = {row["model"]: row["value"] for row in rows}
    label = metric if candidates == FULL else f"{metric} among {candidates}"
    yield label, "bold" if is_main else "", {model: number(value) for model, value in values.items()}
    if is_main:
        reach = {
            row["model"]: f"±{number(row['ci_high'] - row['value'])}"
            for row in rows
            if row["ci_high"] is not None
        }
        if reach:
            yield "  95% interval", "dim", reach
        if popular := values.get("popular"):
            lifts = {
                model: f"{value / popular - 1:+.0%}" for model, value in values.items() if model != "popular"
            }
            yield "  lift over popular", "dim", lifts
    if is_sampling(candidates):
        bounded = [row for row in rows if row["model"] in lists]
    else:
        bounded = [row for row in rows if is_main and row["model"] not in BASELINES and ties_matter(row)]
    if bounded:
        cause = "unlisted items" if is_sampling(candidates) else "ties"
        yield f"  {cause} at worst", "dim", {row["model"]: number(row["worst"]) for row in bounded}
        yield f"  {cause} at best", "dim", {row["model"]: number(row["best"]) for row in bounded}


def print_reversals(comparisons: pl.DataFrame, main: str) -> None:
    for reversal in reversals(comparisons, main):
        say(reversal.sentence, "yellow")


def print_counts(quality: pl.DataFrame) -> None:
    for count in noteworthy_counts(quality):
        say(count.sentence, "yellow" if count.is_most else "dim")
