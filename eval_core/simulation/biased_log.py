"""A log that favours the model that wrote it, although another model would earn more clicks."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

from eval_core.common.arrays import Ints
from eval_core.simulation.serving import SLOTS, slates
from eval_core.stats.reweighting import PositionCurve

_RANK = 8


@dataclass(frozen=True)
class BiasedLog:
    """The impressions of one model, the lists of two, and what each really earns."""

    impressions: pl.DataFrame
    lists: dict[str, pl.DataFrame]  # of the `old` model, which served the requests, and of the `new` one
    true_reward: dict[str, float]


def biased_log(
    randomised: float, users: int = 20_000, items: int = 100, seed: int = 0, exponent: float | None = None
) -> BiasedLog:
    """Simulate one request per user. A `randomised` share of them gets a uniformly random slate.

    With item bias b and affinity f, a user who looks at an item clicks with chance sigmoid(f + 0.5b − 3).
    The old model scores 0.5f + b + noise, and the new one f + 0.5b + noise.

    Users look at positions as the default curve says or, with an `exponent`, as position^−exponent. The random
    slates are then marked as `shuffled`.
    """
    looked_at = PositionCurve(SLOTS, exponent=exponent).at(np.arange(1, SLOTS + 1))
    random = np.random.default_rng(seed)
    bias = random.normal(size=items)
    affinity = random.normal(size=(users, _RANK)) @ random.normal(size=(_RANK, items)) / np.sqrt(_RANK)
    attraction = expit(affinity + 0.5 * bias - 3)
    tops = {
        model: np.argsort(-scores - random.normal(size=scores.shape), axis=1)[:, :SLOTS]
        for model, scores in {"old": 0.5 * affinity + bias, "new": affinity + 0.5 * bias}.items()
    }
    item, propensity, shuffled = slates(tops["old"], np.full(items, SLOTS / items), randomised, random)
    clicked = random.random(item.shape) < looked_at * np.take_along_axis(attraction, item, axis=1)
    impressions = long_rows(item, "position").with_columns(
        request_id="user_id", reward=clicked.ravel().astype(np.int8), propensity=propensity.ravel()
    )
    if exponent is not None:
        impressions = impressions.with_columns(shuffled=np.repeat(shuffled, SLOTS))
    return BiasedLog(
        impressions,
        {model: long_rows(top, "rank") for model, top in tops.items()},
        {
            model: float((np.take_along_axis(attraction, top, axis=1) @ looked_at).mean())
            for model, top in tops.items()
        },
    )


def long_rows(item: Ints, position_name: str) -> pl.DataFrame:
    """Return a row for each user and slot of a matrix of items."""
    user, slot = np.divmod(np.arange(item.size), SLOTS)
    return pl.DataFrame({"user_id": user, "item_id": item.ravel(), position_name: slot + 1})
