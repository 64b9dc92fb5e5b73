"""Add up each user's rewards over several windows, each of which may have a position curve of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints
from eval_core.stats.curve_errors import GROUPS, groups_of, reward_shifts, sum_by_group
from eval_core.stats.reweighting import EXPONENTS

CHOSEN = "reward"  # the column of the rewards under each window's chosen curve


class WindowRewards(NamedTuple):
    rows: pl.LazyFrame  # a run's `rewards`: a row per model and user who made a request
    curve_errors: pl.DataFrame | None  # if its curve was measured


@dataclass(frozen=True)
class PooledRewards:
    """Several models' rewards, for the same users in the same order."""

    requests: Floats
    by_user: dict[tuple[str, str], Floats]  # by model and the column of a curve
    other_curves: list[str]  # the columns of those that may hold instead, if some window's curve is unknown
    group: Ints | None  # each user's, if some window's curve was measured
    shifts: dict[str, Floats]  # by model: what each group adds to its rewards through those curves

    @property
    def clustered_requests(self) -> Floats:
        """The requests of each independent cluster: a user or, under a measured curve, a group of users."""
        return self.requests if self.group is None else sum_by_group(self.group, self.requests)

    def clustered(self, model: str, curve: str = CHOSEN) -> Floats:
        """Return a model's reward for each of those clusters."""
        rewards = self.by_user[model, curve]
        return rewards if self.group is None else sum_by_group(self.group, rewards) + self.shifts[model]


def pool_rewards(windows: Sequence[WindowRewards], models: Sequence[str]) -> PooledRewards:
    """Sum the rewards of models that every window has. A known curve stands in for each of the other curves."""
    schemas = [window.rows.collect_schema() for window in windows]
    other_curves = [column for column in EXPONENTS if any(column in schema for schema in schemas)]
    keys = list(product(models, (CHOSEN, *other_curves)))

    def side_by_side(rows: pl.LazyFrame, schema: pl.Schema) -> pl.LazyFrame:
        rewards = {
            str(number): pl.when(model=model).then(curve if curve in schema else CHOSEN)
            for number, (model, curve) in enumerate(keys)
        }
        return rows.select("user_id", pl.when(model=models[0]).then("requests"), **rewards)

    rows = pl.concat(
        side_by_side(window.rows, schema) for window, schema in zip(windows, schemas, strict=True)
    )
    sums = rows.group_by("user_id").agg(pl.all().sum()).collect(engine="streaming").sort("user_id")
    shifts = {model: np.zeros(GROUPS) for model in models}
    measured = [(rows, errors) for rows, errors in windows if errors is not None]
    for rows, errors in measured:
        parts = errors.drop("date", "run_id", strict=False)
        slopes = rows.filter(pl.col("model").is_in(models)).group_by("model").agg(pl.sum(*parts.columns))
        for model, *of_model in slopes.collect(engine="streaming").rows():
            shifts[model] += reward_shifts(parts.to_numpy(), of_model)
    return PooledRewards(
        requests=sums["requests"].to_numpy().astype(np.float64),
        by_user={key: sums[str(number)].to_numpy() for number, key in enumerate(keys)},
        other_curves=other_curves,
        group=groups_of(sums["user_id"]) if measured else None,
        shifts=shifts,
    )
