"""What `diff` prints."""

import shlex

import polars as pl

from eval_core.cli.output import number, print_table, say
from eval_core.cli.printing.explanations import item_name
from eval_core.metrics.segments import OTHER
from eval_core.results.differences import Diff
from eval_core.warehouse.runs import Run

_ITEMS_EACH_WAY = 5
_MOST_SEGMENTS = 20


def print_diff(diff: Diff, run: Run) -> None:
    headline, *findings = diff.findings
    say(f"{run.date}{'' if run.facts['complete'] else ' (provisional)'}: {headline}", "bold")
    for finding in findings:
        say(finding)
    pair, gap = [diff.model, diff.versus], pl.col("difference")

    say()
    segments = diff.segments.head(_MOST_SEGMENTS).rows(named=True)
    rows = (
        [
            row["segment"],
            f"{row['users']:,}",
            number(row["value"]),
            number(row["versus_value"]),
            number(row["difference"], signed=True),
            row["winner"] or "unclear",
        ]
        for row in segments
    )
    print_table(["segment", "users", *pair, "difference", "better"], rows, left=(0, 5))
    if (more := len(diff.segments) - len(segments)) > 0:
        say(f"and {more:,} more, in the table segment_comparisons", "dim")

    say()
    named = diff.items.filter(pl.col("item_id") != OTHER)
    items = pl.concat(
        [named.filter(gap > 0).head(_ITEMS_EACH_WAY), named.filter(gap < 0).tail(_ITEMS_EACH_WAY)]
    )
    rows = (
        [
            item_name(row),
            *(f"{row[name]:,.0f}" for name in ("relevant", "hits", "versus_hits")),
            number(row["difference"], signed=True),
        ]
        for row in items.rows(named=True)
    )
    print_table(["item", "relevant", *(f"hits of {name}" for name in pair), "difference"], rows)

    if len(diff.users):
        say()
        rows = (
            [str(row["user_id"]), number(row["value"]), number(row["versus_value"])]
            for row in diff.users.rows(named=True)
        )
        print_table(["user", *pair], rows)
        command = [
            "nightrank",
            "explain",
            str(diff.users["user_id"][0]),
            "--model",
            diff.model,
            "--model",
            diff.versus,
            "--date",
            str(run.date),
        ]
        say(f"See one with: {shlex.join(command)}", "dim")
