"""The estimated rewards of several windows as one table."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import polars as pl

from eval_core.results import Row
from eval_core.results.scored_run import ScoredWindow, optional_table
from eval_core.stats.intervals import Moments
from eval_core.stats.pooled_rewards import CHOSEN, PooledRewards, WindowRewards, pool_rewards

_SCHEMA = pl.Schema(
    {"model": pl.String, "versus": pl.String}
    | dict.fromkeys(("value", "low", "high", "curve_low", "curve_high", "versus_value"), pl.Float64)
    | {"windows": pl.Int64}
)


def pooled_exposure(windows: Sequence[ScoredWindow], models: Sequence[str]) -> pl.DataFrame:
    """Return a row per model and per pair of models, over the windows in which they have an estimate.

    Without rewards the logged metric would decide, so a window that lacks one must not void the others.
    """
    by_date = {window.date: window for window in windows}
    compared = [*combinations(models, 1), *combinations(models, 2)]
    by_dates = defaultdict(list)
    for names in compared:
        dates = tuple(window.date for window in windows_with_rewards(windows, names))
        if dates:
            by_dates[dates].append(names)
    rows: dict[tuple[str, ...], Row] = {}
    for dates, sharing in by_dates.items():
        runs = [by_date[date].run for date in dates]
        by_window = [WindowRewards(run.scan("rewards"), optional_table(run, "curve_errors")) for run in runs]
        rewards = pool_rewards(by_window, sorted({name for names in sharing for name in names}))
        rows |= {names: {**_row(rewards, *names), "windows": len(dates)} for names in sharing}
    return pl.DataFrame([rows[names] for names in compared if names in rows], _SCHEMA)


def windows_with_rewards(windows: Sequence[ScoredWindow], models: Sequence[str]) -> list[ScoredWindow]:
    """Return the windows in which all these models have a reward estimate."""

    def estimated(window: ScoredWindow) -> set[str]:
        return {row["model"] for row in window.results.rewards if row["value"] is not None}

    return [window for window in windows if estimated(window) >= set(models)]


def _row(rewards: PooledRewards, model: str, versus: str | None = None) -> Row:
    """Return a model's reward, or that less the reward of `versus`."""

    def moments(curve: str) -> Moments:
        sums = rewards.clustered(model, curve)
        if versus:
            sums = sums - rewards.clustered(versus, curve)
        return Moments.of(sums, rewards.clustered_requests)

    chosen = moments(CHOSEN)
    low, high = chosen.interval()
    under_others = [moments(curve).mean.item() for curve in rewards.other_curves]
    return {
        "model": model,
        "versus": versus,
        "value": chosen.mean.item(),
        "low": low.item(),
        "high": high.item(),
        "curve_low": min(under_others, default=None),
        "curve_high": max(under_others, default=None),
        "versus_value": rewards.by_user[versus, CHOSEN].sum() / rewards.requests.sum() if versus else None,
    }
