"""Sum an impressions log by position, which is all that measuring the position curve needs."""

import math

import numpy as np
import polars as pl
from scipy.special import chdtrc

from eval_core.stats.curve_errors import GROUPS, groups_of
from eval_core.stats.measured_curve import ChosenCurve, LoggedTraffic, ShuffledTraffic, choose_curve
from eval_core.stats.reweighting import PositionCurve

_DEEPEST = 1000  # Positions further than this past k count as one.
_REQUESTS_TO_TEST = 20_000  # for whether their order is random
_FALSE_ALARMS = 1e-9  # far below what is needed, as the test is rough where there are few items


def curve_for(assumed: PositionCurve, window: pl.LazyFrame, recent: pl.LazyFrame) -> ChosenCurve:
    """Choose the curve for a window's checked impressions. `recent` are those that it may be measured on."""
    shuffled = None
    if "shuffled" in recent.collect_schema():
        shuffled = _shuffled_traffic(recent.filter(pl.col("shuffled") == 1), assumed.k)
    return choose_curve(assumed, _logged_traffic(window, assumed.k), shuffled)


def _in_numbers(rows: pl.LazyFrame, k: int) -> pl.LazyFrame:
    position = pl.col("position").cast(pl.Int64).clip(upper_bound=k + _DEEPEST)
    return rows.with_columns(position, pl.col("reward").cast(pl.Float64))


def _logged_traffic(rows: pl.LazyFrame, k: int) -> LoggedTraffic:
    reward = pl.col("reward")
    by_position = _in_numbers(rows, k).group_by("position")
    sums = by_position.agg(pl.len(), reward.sum(), squared=(reward * reward).sum()).collect(
        engine="streaming"
    )
    place = sums["position"].to_numpy() - 1
    return LoggedTraffic(*(np.bincount(place, column, k).astype(float) for column in sums.drop("position")))


def _shuffled_traffic(rows: pl.LazyFrame, k: int) -> ShuffledTraffic | None:
    request = ["user", "request" if "request" in rows.collect_schema() else "time"]
    rows = _in_numbers(rows, k)
    # A row that was logged twice counts once.
    firsts = (
        rows.filter(position=1)
        .group_by(request)
        .agg(first_reward=pl.max("reward"))
        .collect(engine="streaming")
    )
    if firsts.is_empty():
        return None
    rewarded = (
        rows.join(firsts.lazy(), request)
        .filter((pl.col("reward") > 0) | (pl.col("first_reward") > 0))
        .group_by(*request, "position")
        .agg(pl.max("reward", "first_reward"))
        .group_by("user", "position")
        .agg(pl.sum("reward", "first_reward"))
        .collect(engine="streaming")
    )
    position = rewarded["position"].to_numpy()
    depth = int(position.max(initial=k))
    users = rewarded["user"].unique()
    group = rewarded["user"].replace_strict(users, groups_of(users), return_dtype=pl.Int64).to_numpy()
    rewards, first_rewards = (
        np.bincount(group * depth + position - 1, column, GROUPS * depth).astype(float).reshape(GROUPS, depth)
        for column in rewarded["reward", "first_reward"]
    )
    return ShuffledTraffic(len(firsts), rewards, first_rewards, _is_random(rows, firsts[request]))


def _is_random(rows: pl.LazyFrame, requests: pl.DataFrame) -> bool:
    """Return False if some items are clearly above or below the middle of their requests, user after user."""
    position = pl.col("position")
    offset = pl.col("offset")
    request = requests.columns
    # Evenly from all, since a flag can go wrong on any day.
    tested = requests.sort(request).gather_every(math.ceil(len(requests) / _REQUESTS_TO_TEST))
    sample = (
        rows.select(*request, "item", "position")
        .join(tested.lazy(), request, "semi")
        .collect(engine="streaming")
    )
    by_item = (
        sample.with_columns(offset=position - position.mean().over(request))
        .filter(offset != 0)
        .sort(request)
        .unique(["user", "item"], keep="first")  # A site may keep one random order for each user.
        .group_by("item")
        .agg(squared_z=offset.sum() ** 2 / (offset**2).sum(), users=pl.len())
        .filter(pl.col("users") > 1)
    )
    return by_item.is_empty() or bool(chdtrc(len(by_item), by_item["squared_z"].sum()) > _FALSE_ALARMS)
