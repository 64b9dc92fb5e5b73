"""What `diff` prints."""

import shlex

import polars as pl

from eval_core.cli.output import item_name, number, print_table, say
from eval_core.metrics.segments import OTHER
from eval_core.results.differences import Diff
from eval_core.warehouse.runs import Run

_ITEMS_EACH_WAY = 5
_MOST_SEGMENTS = 20


def print_diff(diff: Diff, run: Run) -> None:
    headline, *findings = diff.findings
    provisional = "" if run.facts["complete"] else " (provisional)"
    say(f"{run.date}{provisional}: {headline}", "bold")
    for finding in findings:
        say(finding)
    _print_segments(diff)
    _print_items(diff)
    if len(diff.users):
        _print_users(diff, run)


def _print_segments(diff: Diff) -> None:
    rows = (
        [
            row["segment"],
            f"{row['users']:,}",
            number(row["value"]),
            number(row["versus_value"]),
            number(row["difference"], signed=True),
            row["winner"] or "unclear",
        ]
        for row in diff.segments.head(_MOST_SEGMENTS).rows(named=True)
    )
    say()
    print_table(["segment", "users", diff.model, diff.versus, "difference", "better"], rows, left=(0, 5))
    if len(diff.segments) > _MOST_SEGMENTS:
        say(f"and {len(diff.segments) - _MOST_SEGMENTS:,} more, in the table segment_comparisons", "dim")


def _print_items(diff: Diff) -> None:
    named = diff.items.filter(pl.col("item_id") != OTHER)
    gains = named.filter(pl.col("difference") > 0).head(_ITEMS_EACH_WAY)
    losses = named.filter(pl.col("difference") < 0).tail(_ITEMS_EACH_WAY)
    rows = (
        [
            item_name(row),
            *(f"{row[column]:,.0f}" for column in ("relevant", "hits", "versus_hits")),
            number(row["difference"], signed=True),
        ]
        for row in pl.concat([gains, losses]).rows(named=True)
    )
    say()
    print_table(["item", "relevant", f"hits of {diff.model}", f"hits of {diff.versus}", "difference"], rows)


def _print_users(diff: Diff, run: Run) -> None:
    rows = (
        [str(row["user_id"]), number(row["value"]), number(row["versus_value"])]
        for row in diff.users.rows(named=True)
    )
    say()
    print_table(["user", diff.model, diff.versus], rows)
    user = str(diff.users["user_id"][0])
    arguments = [user, "--model", diff.model, "--model", diff.versus, "--date", str(run.date)]
    say(f"To see the first user's lists: nightrank explain {shlex.join(arguments)}", "dim")
