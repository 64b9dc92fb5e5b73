"""The sentences that both the terminal and the page say about a run."""

import datetime as dt
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from eval_core.engine.quality import describe_count, without_twins
from eval_core.gate.answer import UNSAMPLED

Row = Mapping[str, Any]

# Counts that are worth a line when they are not 0. Healthy data has no faults, but does have routine counts.
_FAULTS = (
    *("rows_without_user", "rows_without_item", "rows_malformed", "events_in_future", "pairs_without_value"),
    *("users_without_list", "users_with_short_candidate_set", "list_rows_repeating_a_hit"),
    *("requests_without_list", "shown_items_unscored", "scores_not_probabilities", "baskets_too_large"),
    "history_rows_in_future",
)
_ROUTINE = (
    *("rows_filtered", "window_events_unmapped", "relevance_rows_merged", "relevant_pairs_seen"),
    *("relevant_pairs_outside_catalogue", "attribute_columns_skipped", "users_on_fallback"),
    *("list_rows_seen", "list_rows_outside_catalogue", "requests_on_fallback"),
    *("steps_without_context", "steps_reloaded", "requests_with_nothing_relevant"),
)
_IF_MOST = {"list_rows_outside_catalogue": " Check that these are item ids, and not the model's own indices."}


@dataclass(frozen=True)
class Count:
    name: str
    model: str | None
    sentence: str
    is_fault: bool
    is_most: bool  # over half of its whole


@dataclass(frozen=True)
class Reversal:
    """Sampled candidates put `worse` ahead of `better`."""

    better: str
    worse: str
    candidates: str
    sentence: str


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "user"), counted(1200, "user")
    ('1 user', '1,200 users')
    """
    return f"{number:,} {noun}{'s' * (number != 1)}"


def shared_counts(quality: pl.DataFrame) -> dict[str, int]:
    """Return the counts of `data_quality` that belong to no model."""
    return dict(quality.filter(pl.col("model").is_null())["name", "count"].rows())


def describe_scope(run: Row, quality: pl.DataFrame) -> str:
    counts = shared_counts(quality)
    days = round((run["window_end"] - run["window_start"]) / dt.timedelta(days=1))
    return (
        f"{run['date']}, {days}-day window: {counted(counts['users'], 'user')} ({counts['users_cold']:,} cold), "
        f"{counted(counts['relevant_pairs'], 'relevant pair')}, {counted(counts['catalogue_items'], 'item')}"
    )


def describe_provisional(run: Row) -> str:
    return f"Provisional: the window is incomplete, as {run['incomplete_because']}."


def noteworthy_counts(quality: pl.DataFrame) -> Iterator[Count]:
    rows = without_twins(quality).filter(pl.col("name").is_in(_FAULTS + _ROUTINE), pl.col("count") > 0)
    for row in rows.rows(named=True):
        whose = f"{row['model']}: " if row["model"] else ""
        is_most = bool(row["out_of"]) and row["count"] > row["out_of"] / 2
        advice = _IF_MOST.get(row["name"], "") if is_most else ""
        sentence = whose + describe_count(row) + advice
        yield Count(row["name"], row["model"], sentence, row["name"] in _FAULTS, is_most)


def reversals(comparisons: pl.DataFrame, metric: str) -> Iterator[Reversal]:
    rows = comparisons.filter(metric=metric)
    on_full = {
        (row["model"], row["versus"]): row
        for row in rows.filter(pl.col("candidates").is_in(UNSAMPLED)).rows(named=True)
    }
    for row in rows.filter("reversed").rows(named=True):
        full = on_full[row["model"], row["versus"]]
        better, worse = (row["model"], row["versus"])[:: 1 if full["difference"] > 0 else -1]
        doubt = "" if full["winner"] and row["winner"] else " (this may be noise)"
        verb = "beats" if full["winner"] else "leads"
        sentence = (
            f"Sampling reverses the order: {better} {verb} {worse} on {metric} over the full catalogue, but "
            f"{row['candidates']} puts {worse} ahead{doubt}. Trust the full catalogue."
        )
        yield Reversal(better, worse, row["candidates"], sentence)


def ties_matter(row: Row) -> bool:
    """Whether the order within ties could move a row of `metrics` by enough to mention."""
    return row["best"] is not None and bool(row["best"] - row["worst"] > 0.02 * row["value"])
