"""What `score` prints."""

from collections import defaultdict
from typing import Any

import polars as pl

from eval_core.api.results import Comparison
from eval_core.cli.output import number, print_json, print_table, say
from eval_core.cli.printing.leaderboard import print_counts, print_leaderboard, print_reversals
from eval_core.engine.quality import quality_rows
from eval_core.ranking.candidates import FULL


def print_scores(comparison: Comparison) -> None:
    summary, shared = comparison.summary, comparison.counts
    main = summary["metric"][0]
    say(f"{shared['users']:,} users, {shared['relevant_pairs']:,} relevant pairs\n", "bold")
    print_leaderboard(summary, main, comparison.lists, every_sampled=True)
    if len(comparison.results) > 1:
        _print_differences(comparison.differences.filter(candidates=FULL, metric=main), main)
        print_reversals(comparison.differences, main)
    own: dict[str | None, dict[str, int]] = {
        model: {name: count for name, count in result.counts.items() if name not in shared}
        for model, result in comparison.results.items()
    }
    quality = quality_rows({None: shared, **own})
    # Without a catalogue of the user's, many listed items are outside it by construction, but not nearly all.
    is_outside = (pl.col("name") == "list_rows_outside_catalogue") & (
        pl.col("count") < 0.99 * pl.col("out_of")
    )
    print_counts(quality if comparison.has_catalogue else quality.filter(~is_outside))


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


def print_scores_as_json(comparison: Comparison) -> None:
    """A row per model, candidates and metric. With several models, each row lists its paired differences."""
    rows = comparison.summary.to_dicts()
    if len(comparison.results) > 1:
        by_row: dict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
        for difference in comparison.differences.to_dicts():
            by_row[tuple(difference.pop(key) for key in ("model", "candidates", "metric"))].append(difference)
        rows = [row | {"comparisons": by_row[row["model"], row["candidates"], row["metric"]]} for row in rows]
    print_json(rows)
