"""What `score` prints."""

from collections import defaultdict
from typing import Any

import polars as pl

from eval_core.api.results import Comparison, Result
from eval_core.cli.output import number, print_json, print_table, say
from eval_core.cli.printing.leaderboard import print_leaderboard
from eval_core.engine.quality import quality_rows
from eval_core.errors import InputError
from eval_core.metrics import Metric, ProbabilityMetric
from eval_core.metrics.segments import ALL
from eval_core.report.findings import counted, noteworthy_counts, reversals


def print_scores(scored: Comparison | Result, name: str = "", *, as_json: bool) -> None:
    """Print several models, or the one that is called `name`. Beside JSON, remarks go to standard error."""
    comparison = scored if isinstance(scored, Comparison) else scored._comparison
    results, tables = scored.results if isinstance(scored, Comparison) else {name: scored}, comparison._tables
    rows = comparison._rows if scored is comparison else comparison._rows.with_columns(model=pl.lit(name))
    differences = comparison.differences if len(results) > 1 else None
    missing = [f"{metric} has no value. {_why_no_value(metric)}" for metric in tables.without_value]
    if rows.is_empty():
        raise InputError(" ".join(missing))
    shared, main = scored.counts, rows["metric"][0]
    for source, reading in scored.readings.items():
        say(f"{source}: {reading}", "dim", stderr=as_json)
    if as_json:
        print_json(_json_rows(rows, differences, results, scored.readings))
    else:
        sizes = {
            "user": shared["users"],
            "request": shared.get("requests"),
            "relevant pair": shared["relevant_pairs"],
        }
        say(", ".join(counted(number, noun) for noun, number in sizes.items() if number) + "\n", "bold")
        print_leaderboard(rows, main, comparison.lists, every_sampled=True)
        if differences is not None:
            _print_differences(differences.filter(candidates=rows["candidates"][0], metric=main), main)
    for sentence in missing:
        say(sentence, "yellow", stderr=as_json)
    for reversal in reversals(differences, main) if differences is not None else ():
        say(reversal.sentence, "yellow", stderr=as_json)
    has_catalogue = isinstance(scored, Comparison) and scored.has_catalogue
    for count in noteworthy_counts(_quality(shared, results, has_catalogue=has_catalogue)):
        say(count.sentence, "yellow" if count.is_most else "dim", stderr=as_json)


def _why_no_value(metric: str) -> str:
    if isinstance(Metric.parse(metric), ProbabilityMetric):
        return "It needs a score from 0 to 1 for every item. Convert logits to probabilities."
    return (
        "No request has what it needs, such as a weight, two listed items, or an item that is not relevant."
    )


def _quality(shared: dict[str, int], results: dict[str, Result], *, has_catalogue: bool) -> pl.DataFrame:
    own: dict[str | None, dict[str, int]] = {
        model: {name: count for name, count in result.counts.items() if name not in shared}
        for model, result in results.items()
    }
    quality = quality_rows({None: shared, **own})
    # Without a catalogue of the user's, many listed items are outside it by construction, but not nearly all.
    is_outside = (pl.col("name") == "list_rows_outside_catalogue") & (
        pl.col("count") < 0.99 * pl.col("out_of")
    )
    return quality if has_catalogue else quality.filter(~is_outside)


def _print_differences(differences: pl.DataFrame, main: str) -> None:
    rows = (
        [
            f"{row['model']} − {row['versus']}",
            number(row["difference"], signed=True),
            ""
            if row["ci_low"] is None
            else f"{number(row['ci_low'], True)} to {number(row['ci_high'], True)}",
            "<0.0001" if row["p_value"] < 1e-4 else number(row["p_value"]),
            row["winner"] or "unclear",
        ]
        for row in differences.rows(named=True)
    )
    print_table([main, "difference", "95% interval", "p (Holm)", "better"], rows, left=(0, 4))
    say()


def _json_rows(
    summary: pl.DataFrame,
    differences: pl.DataFrame | None,
    results: dict[str, Result],
    readings: dict[str, str],
) -> list[dict[str, Any]]:
    """Return a row per model, candidates and metric. With several models, each lists its paired differences."""
    if (summary["segment"] == ALL).all():
        summary = summary.drop("segment")
    rows = [
        row | {"counts": results[row["model"]].counts, "readings": readings} for row in summary.to_dicts()
    ]
    if differences is None:
        return rows
    by_row: dict[tuple[Any, ...], list[dict[str, Any]]] = defaultdict(list)
    for difference in differences.to_dicts():
        by_row[tuple(difference.pop(key) for key in ("model", "candidates", "metric"))].append(difference)
    return [row | {"comparisons": by_row[row["model"], row["candidates"], row["metric"]]} for row in rows]
