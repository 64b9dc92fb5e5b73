"""Why each model's main metric moved between an earlier date and the page's."""

import datetime as dt
from collections.abc import Iterator, Sequence

import polars as pl

from eval_core.engine.diff import item_label
from eval_core.gate.checks import ROUNDING
from eval_core.metrics.segments import is_item_segment
from eval_core.report.findings import Row, counted
from eval_core.report.glossary import segment_name
from eval_core.report.notices import earlier_values
from eval_core.report.reading import Day, Results
from eval_core.report.wording import figure, listed
from eval_core.stats.alerts import MIN_NIGHTS
from eval_core.stats.mix import split_change

_SEGMENTS = 6
_SHARES = {
    "relevant_pairs_seen": ("positive_pairs", "they had seen before, which are not scored,"),
    "repeat_pairs": ("relevant_pairs", "they had before"),
}


def changes(results: Results) -> list[Row]:
    """Return the change since each earlier date that was measured in the same way, oldest first."""
    *earlier, now = results.days
    alike = [
        day for day in earlier if (day.run["definition"], day.metric) == (now.run["definition"], now.metric)
    ]
    parts = _by_segment(alike, now).rows_by_key(["since", "model"], named=True) if alike else {}
    items = results.moved_items.rows_by_key(["since", "model"], named=True)
    return [
        {
            "since": then.date,
            "models": {
                model: _change(
                    model, then, now, parts.get((then.date, model), []), items.get((then.date, model), [])
                )
                for model in now.standings
                if model in then.standings
            },
        }
        for then in alike
    ]


def alert_status(results: Results) -> str | None:
    """Say so if it is too early for the alert on a fall."""
    dates = earlier_values(results.days[-1], results)["date"].n_unique()
    if dates < MIN_NIGHTS:
        return f"The alert on a fall needs {MIN_NIGHTS} earlier dates like this one, and has {dates} so far."
    return None


def _change(model: str, then: Day, now: Day, parts: Sequence[Row], items: Sequence[Row]) -> Row:
    before, after = then.standings[model], now.standings[model]
    ages = [_age(day, model) for day in (then, now)]
    is_clear = None not in (before["ci_low"], after["ci_low"]) and (
        before["ci_low"] > after["ci_high"] or after["ci_low"] > before["ci_high"]
    )
    moved = f"{model} {_went(model, then, now)} on {now.metric} between {then.date} and {now.date}"
    headline, causes = f"{moved}, at {figure(after['value'])}.", []
    if abs(after["value"] - before["value"]) > ROUNDING:
        headline = f"{moved}, from {figure(before['value'])} to {figure(after['value'])}."
        if not is_clear:
            headline += " The two 95% intervals overlap, so that may be noise."
        headline += "".join(f" {day.date} is provisional." for day in (then, now) if not day.run["complete"])
        causes = [*_others(model, then, now), *_mix(parts), *_familiar(then, now), *_staleness(ages)]
        causes += _item(items, after["value"] - before["value"])
    return {
        "headline": headline,
        "fell_clearly": is_clear and after["value"] < before["value"],
        "causes": causes,
        "before": before["value"],
        "after": after["value"],
        "ages": ages,
        "segments": [{**part, "segment": segment_name(part["segment"])} for part in parts[:_SEGMENTS]],
        "items": items,
    }


def _went(model: str, then: Day, now: Day) -> str:
    before, after = (day.standings[model]["value"] for day in (then, now))
    if abs(after - before) <= ROUNDING:
        return "did not move"
    return ("rose" if after > before else "fell") + (f" {abs(after / before - 1):,.1%}" if before else "")


def _others(model: str, then: Day, now: Day) -> Iterator[str]:
    others = [name for name in now.standings if name in then.standings and name not in (model, "random")]
    for kind, is_model in (("baselines", False), ("other models", True)):
        moves = [f"{name} {_went(name, then, now)}" for name in others if (name in now.models) == is_model]
        if moves:
            yield f"Of the {kind}, {listed(moves[:3])}.{' The table has the rest.' if moves[3:] else ''}"
    directions = {_went(name, then, now).partition(" ")[0] for name in (model, *others)}
    if len(directions) == 1 and set(others) - now.models.keys():
        yield f"They all {directions.pop()}, so part of the cause is likely to be in the data."


def _mix(parts: Sequence[Row]) -> Iterator[str]:
    if parts:
        mix, within = (sum(part[name] for part in parts) for name in ("mix", "within"))
        cause = "a different mix of users" if abs(mix) > abs(within) else "not a different mix of users"
        yield (
            f"The main cause is {cause}. With users grouped by {parts[0]['dimension']}, {mix:+z.4f} comes from "
            f"groups growing or shrinking, and {within:+z.4f} from change within them."
        )


def _item(items: Sequence[Row], change: float) -> list[str]:
    moves = ((item_label(item), item["after"] - item["before"]) for item in items)
    return [
        f"The item that adds most to the change is {item}: {own:+.4f} of {change:+.4f}."
        for item, own in moves
        if own * change > 0
    ][:1]


def _familiar(then: Day, now: Day) -> Iterator[str]:
    """Yield how much of what users chose was familiar to them on each date."""
    for part, (whole, words) in _SHARES.items():
        shares = [
            own.get(part, 0) / own[whole] for own in (then.counts[None], now.counts[None]) if own.get(whole)
        ]
        if len(shares) == 2 and all(shares):
            yield f"The share of users' choices that {words} went from {shares[0]:.1%} to {shares[1]:.1%}."


def _age(day: Day, model: str) -> int | None:
    """Return the days from the end of the model's training data to the date."""
    trained = day.models.get(model, {}).get("trained_until")
    return round((day.run["window_start"] - trained) / dt.timedelta(days=1)) if trained else None


def _staleness(ages: Sequence[int | None]) -> Iterator[str]:
    before, after = ages
    if before is None or after is None:
        return
    if before == after:
        yield "The model did not age: its training data was equally recent on both dates."
    else:
        yield f"Its training data was {counted(before, 'day')} old at the start, and {after:,} at the end."


def _by_segment(earlier: Sequence[Day], now: Day) -> pl.DataFrame:
    """Split each change by the grouping of users whose mix explains most of it. The largest parts come first."""

    def of_users(day: Day, since: dt.date) -> pl.DataFrame:
        items = [segment for segment in day.segments["segment"].unique() if is_item_segment(segment)]
        rows = day.segments.filter(~pl.col("segment").is_in(items), metric=day.metric).drop_nulls("value")
        return rows.select("model", "dimension", "segment", "value", users="weight", since=pl.lit(since))

    keys = ["since", "model", "dimension"]
    before = pl.concat(of_users(day, day.date) for day in earlier)
    after = pl.concat(of_users(now, day.date) for day in earlier)
    parts = split_change(before.join(after, keys, "semi"), after.join(before, keys, "semi"), keys)
    mixes = parts.group_by(keys).agg(pl.col("mix").sum().abs().round(12))
    telling = mixes.sort(-pl.col("mix"), "dimension").unique(keys[:2], keep="first")
    return parts.join(telling, keys, "semi").sort(-(pl.col("mix") + pl.col("within")).abs(), "segment")
