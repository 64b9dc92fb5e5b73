"""The files of the demo: a shop's logs, and three models trained for each of five nights."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from eval_core.common.arrays import Bools, Ints, Numbers
from eval_core.simulation.ab_tests import simulate_experiments
from eval_core.simulation.recommenders import als, item_knn, pure_svd, top_unseen
from eval_core.simulation.serving import SLOTS, Traffic, serve
from eval_core.simulation.shop import Shop, Views
from eval_core.tasks.baselines import POPULAR_DAYS

_NIGHTS = 5
_WINDOW = 7  # days
_FIRST = 28  # the first day that is evaluated; those before it are history
_LAST = _FIRST + _NIGHTS - 1
_LIST_LENGTH = 50
_REQUESTS_PER_DAY = 16_000
_RANDOMISED = 0.3

_CONFIG = """\
# A simulated shop. Paths are relative to this file.

[log]
path = "logs/*.csv"                 # user_id, item_id, time, event

[relevance]                         # a user's strongest event on an item is its grade
events = { view = 1, cart = 2, purchase = 3 }

[evaluation]
window = "7d"                       # each date is judged on the seven days that it starts
sampled = ["uniform:100"]           # beside the full catalogue, to show what sampling does

[segments]
attributes = "users.csv"            # every metric by country and by device

[impressions]                       # what the shop showed: `knn`, or for 30% of requests a random slate
path = "impressions/*.parquet"      # the random ones are marked as `shuffled`, and measure the position curve

[experiments]                       # A/B tests, which are simulated like everything else here
path = "simulated-experiments.csv"

[models.knn]                        # top-50 lists from item-kNN, the recipe that the shop serves
path = "recs/knn/{date}.parquet"    # a file per date, trained on the events before it
fallback = "popular"                # for users without history

[models.svd]                        # factors, with which the whole catalogue is ranked
path = "recs/svd/{date}.npz"
fallback = "popular"

[models.als]
path = "recs/als/{date}.npz"
fallback = "popular"

[gate]
metric = "ndcg@10"
margin = 0.02                       # the share of the baseline's value that a candidate may lose
"""


@dataclass(frozen=True)
class Demo:
    """A demo that is written: where it is, its dates, and what its models really earn."""

    config: Path
    first_date: dt.date
    last_date: dt.date
    true_reward: dict[str, float]  # by model, `popular` too: clicks per request in the last date's window


@dataclass(frozen=True)
class _History:
    """What is known at the start of a day."""

    touched: Bools  # users × items
    popularity: Ints

    def lists(self, scores: Numbers, k: int) -> Ints:
        """Return each user's top k, from `popular` where they have no history."""
        known = self.touched.any(axis=1, keepdims=True)
        return top_unseen(np.where(known, scores, self.popularity.astype(np.float32)), self.touched, k)


def write_demo(folder: Path) -> Demo:
    """Write logs, impressions, user attributes, model outputs, A/B tests and their nightrank.toml."""
    shop = Shop(users=4_000, items=1_500, events_per_day=5_000, days=_LAST + _WINDOW)
    for name in ("logs", "impressions", "recs/knn", "recs/svd", "recs/als"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    shop.attributes().write_csv(folder / "users.csv")
    with threadpool_limits(1):  # the matrices are too small to gain from threads
        true_reward = _run_shop(shop, folder)
    config = folder / "nightrank.toml"
    config.write_text(_CONFIG, encoding="utf-8")
    return Demo(config, shop.date(_FIRST), shop.date(_LAST), true_reward)


def _run_shop(shop: Shop, folder: Path) -> dict[str, float]:
    """Simulate every day, and return the true rewards of the last night's models."""
    last_touch = np.full((shop.users, shop.items), -1, dtype=np.int8)
    served = np.zeros((shop.users, SLOTS), dtype=np.int64)
    scores: dict[str, Numbers] = {}
    lists: dict[str, Ints] = {}
    window: list[Traffic] = []
    for day in range(shop.days):
        history = _History(last_touch >= 0, (last_touch >= max(0, day - POPULAR_DAYS)).sum(axis=0))
        if day and day % 7 == 0:  # the shop starts to recommend after a week, and retrains weekly
            served = history.lists(item_knn(history.touched), SLOTS)
        if _FIRST <= day <= _LAST:
            scores = _write_models(shop, history, folder / "recs", shop.date(day))
        if day == _LAST:
            lists = {model: history.lists(score, SLOTS) for model, score in scores.items()}
        traffic = serve(shop, day, served, _REQUESTS_PER_DAY if day >= 7 else 0, _RANDOMISED)
        views = _write_day(traffic, folder)
        last_touch[views.user, views.item] = day
        if day >= _LAST:
            window.append(traffic)
    simulate_experiments(shop, shop.days, lists).write_csv(folder / "simulated-experiments.csv")
    return {
        model: float(np.concatenate([traffic.true_rewards(top) for traffic in window]).mean())
        for model, top in lists.items()
    }


def _write_day(traffic: Traffic, folder: Path) -> Views:
    """Write the day's log and impressions. Clicks on recommendations enter the log, which biases it."""
    shop = traffic.shop
    day = traffic.day
    views = shop.browse(day) + traffic.clicks()
    shop.log(day, views).write_csv(folder / "logs" / f"{shop.date(day)}.csv", datetime_format="%FT%TZ")
    if day >= _FIRST:
        traffic.impressions().write_parquet(folder / "impressions" / f"{shop.date(day)}.parquet")
    return views


def _write_models(shop: Shop, history: _History, folder: Path, date: dt.date) -> dict[str, Numbers]:
    """Train each model, write its output for the users and items with history, and return its scores."""
    touched = history.touched
    users = np.flatnonzero(touched.any(axis=1))
    items = np.flatnonzero(touched.any(axis=0))
    scores: dict[str, Numbers] = {"popular": history.popularity.astype(np.float32), "knn": item_knn(touched)}
    pl.DataFrame(
        {
            "user_id": shop.user_ids.gather(np.repeat(users, _LIST_LENGTH)),
            "item_id": shop.item_ids.gather(history.lists(scores["knn"], _LIST_LENGTH)[users].ravel()),
            "rank": np.tile(np.arange(1, _LIST_LENGTH + 1), len(users)),
        }
    ).write_parquet(folder / "knn" / f"{date}.parquet")
    for model, (user_factors, item_factors) in {"svd": pure_svd(touched), "als": als(touched)}.items():
        np.savez(
            folder / model / f"{date}.npz",
            user_ids=shop.user_ids.to_numpy()[users],
            user_factors=user_factors[users],
            item_ids=shop.item_ids.to_numpy()[items],
            item_factors=item_factors[items],
        )
        scores[model] = user_factors @ item_factors.T
    return scores
