"""Why each model's main metric moved between an earlier date and the page's."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from eval_core.metrics.segments import is_item_segment
from eval_core.report.glossary import segment_name
from eval_core.report.published_rows import PublishedRows, ReportedRun
from eval_core.results import Row
from eval_core.results.differences import item_label
from eval_core.results.phrases import counted, figure, listed
from eval_core.stats.falls import MIN_NIGHTS
from eval_core.stats.intervals import ROUNDING
from eval_core.stats.mix import split_change

_MOST_SEGMENTS = 6
_MOST_NAMED = 3
# Counts of familiar choices, each with its whole and its words.
_SHARES = {
    "relevant_pairs_seen": ("positive_pairs", "they had seen before, which are not scored,"),
    "repeat_pairs": ("relevant_pairs", "they had before"),
}
_STILL = "did not move"


@dataclass(frozen=True)
class _Move:
    """One model's main metric on two dates."""

    model: str
    before: float
    after: float

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def direction(self) -> str:
        if abs(self.change) <= ROUNDING:
            return _STILL
        return "rose" if self.change > 0 else "fell"

    def __str__(self) -> str:
        if self.direction == _STILL or not self.before:
            return f"{self.model} {self.direction}"
        return f"{self.model} {self.direction} {abs(self.after / self.before - 1):,.1%}"


def changes(rows: PublishedRows) -> list[Row]:
    """Return the change since each earlier date that was measured in the same way, oldest first."""
    *earlier, now = rows.runs
    alike = [
        run
        for run in earlier
        if run.facts["definition"] == now.facts["definition"] and run.results.metric == now.results.metric
    ]
    if not alike:
        return []
    parts = _by_segment(alike, now).rows_by_key(["since", "model"], named=True)
    items = rows.moved_items.rows_by_key(["since", "model"], named=True)
    since_each: list[Row] = []
    for then in alike:
        moves = _moves(then, now)
        models = {}
        for model in moves:
            key = then.date, model
            models[model] = _explained(model, moves, then, now, parts.get(key, []), items.get(key, []))
        since_each.append({"since": then.date, "models": models})
    return since_each


def alert_status(rows: PublishedRows) -> str | None:
    """Say so if it is too early for the alert on a fall."""
    dates = rows.earlier_values(rows.runs[-1])["date"].n_unique()
    if dates < MIN_NIGHTS:
        return f"The alert on a fall needs {MIN_NIGHTS} earlier dates like this one, and has {dates} so far."
    return None


def _moves(then: ReportedRun, now: ReportedRun) -> dict[str, _Move]:
    earlier = then.results.standings
    return {
        model: _Move(model, earlier[model]["value"], row["value"])
        for model, row in now.results.standings.items()
        if model in earlier
    }


def _explained(
    model: str,
    moves: dict[str, _Move],
    then: ReportedRun,
    now: ReportedRun,
    parts: Sequence[Row],
    items: Sequence[Row],
) -> Row:
    """Return one model's move with its causes. `parts` and `items` are the segments and items behind it."""
    move = moves[model]
    ages = [_age(then, model), _age(now, model)]
    is_clear = _are_apart(then.results.standings[model], now.results.standings[model])
    opening = f"{move} on {now.results.metric} between {then.date} and {now.date}"
    if move.direction == _STILL:
        headline = f"{opening}, at {figure(move.after)}."
        causes = []
    else:
        headline = f"{opening}, from {figure(move.before)} to {figure(move.after)}."
        if not is_clear:
            headline += " The two 95% intervals overlap, so that may be noise."
        headline += "".join(
            f" {run.date} is provisional." for run in (then, now) if not run.facts["complete"]
        )
        causes = [
            *_other_moves(model, moves, now.results.models),
            *_mix(parts),
            *_familiarity(then, now),
            *_staleness(*ages),
            *_largest_item(items, move.change),
        ]
    return {
        "headline": headline,
        "fell_clearly": is_clear and move.change < 0,
        "causes": causes,
        "before": move.before,
        "after": move.after,
        "ages": ages,
        "segments": [{**part, "segment": segment_name(part["segment"])} for part in parts[:_MOST_SEGMENTS]],
        "items": items,
    }


def _are_apart(first: Row, second: Row) -> bool:
    """Return whether the intervals of two rows of `metrics` do not overlap."""
    if first["ci_low"] is None or second["ci_low"] is None:
        return False
    return bool(first["ci_low"] > second["ci_high"] or second["ci_low"] > first["ci_high"])


def _other_moves(model: str, moves: dict[str, _Move], models: Sequence[str]) -> Iterator[str]:
    others = [move for name, move in moves.items() if name not in (model, "random")]
    of_baselines = [move for move in others if move.model not in models]
    of_models = [move for move in others if move.model in models]
    for whose, their_moves in {"baselines": of_baselines, "other models": of_models}.items():
        if their_moves:
            rest = " The table has the rest." if len(their_moves) > _MOST_NAMED else ""
            yield f"Of the {whose}, {listed([str(move) for move in their_moves[:_MOST_NAMED]])}.{rest}"
    direction = moves[model].direction
    if of_baselines and all(move.direction == direction for move in others):
        yield f"They all {direction}, so part of the cause is likely to be in the data."


def _mix(parts: Sequence[Row]) -> Iterator[str]:
    if parts:
        mix = sum(part["mix"] for part in parts)
        within = sum(part["within"] for part in parts)
        cause = "a different mix of users" if abs(mix) > abs(within) else "not a different mix of users"
        yield (
            f"The main cause is {cause}. With users grouped by {parts[0]['dimension']}, {mix:+z.4f} comes from "
            f"groups growing or shrinking, and {within:+z.4f} from change within them."
        )


def _largest_item(items: Sequence[Row], change: float) -> Iterator[str]:
    """Name the first of the items, which come largest first, that moved the way the whole did."""
    for item in items:
        item_change = item["after"] - item["before"]
        if item_change * change > 0:
            yield f"The item that adds most to the change is {item_label(item)}: {item_change:+.4f} of {change:+.4f}."
            return


def _familiarity(then: ReportedRun, now: ReportedRun) -> Iterator[str]:
    """Yield how much of what users chose was familiar to them on each date."""
    both_counts = [run.results.counts[None] for run in (then, now)]
    for part, (whole, words) in _SHARES.items():
        if all(counts.get(part) and counts.get(whole) for counts in both_counts):
            before, after = (counts[part] / counts[whole] for counts in both_counts)
            yield f"The share of users' choices that {words} went from {before:.1%} to {after:.1%}."


def _age(run: ReportedRun, model: str) -> int | None:
    """Return the days from the end of the model's training data to the date."""
    trained = run.model_facts.get(model, {}).get("trained_until")
    return round((run.facts["window_start"] - trained) / dt.timedelta(days=1)) if trained else None


def _staleness(age_before: int | None, age_after: int | None) -> Iterator[str]:
    if age_before is None or age_after is None:
        return
    if age_before == age_after:
        yield "The model did not age: its training data was equally recent on both dates."
    else:
        yield f"Its training data was {counted(age_before, 'day')} old at the start, and {age_after:,} at the end."


def _by_segment(earlier: Sequence[ReportedRun], now: ReportedRun) -> pl.DataFrame:
    """Split each change by the grouping of users whose mix explains most of it. The largest parts come first."""
    keys = ["since", "model", "dimension"]
    newest = _user_segments(now)
    before = pl.concat(_user_segments(run).with_columns(since=run.date) for run in earlier)
    after = pl.concat(newest.with_columns(since=run.date) for run in earlier)
    parts = split_change(before.join(after, keys, "semi"), after.join(before, keys, "semi"), keys)
    mixes = parts.group_by(keys).agg(pl.col("mix").sum().abs().round(12))
    most_telling = mixes.sort(-pl.col("mix"), "dimension").unique(["since", "model"], keep="first")
    return parts.join(most_telling, keys, "semi").sort(-(pl.col("mix") + pl.col("within")).abs(), "segment")


def _user_segments(run: ReportedRun) -> pl.DataFrame:
    of_items = [segment for segment in run.segments["segment"].unique() if is_item_segment(segment)]
    rows = run.segments.filter(~pl.col("segment").is_in(of_items), metric=run.results.metric)
    return rows.drop_nulls("value").select("model", "dimension", "segment", "value", users="weight")
