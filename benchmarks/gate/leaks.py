"""How often a leak is found, and an honest model suspected: python -m benchmarks.gate.leaks [USERS]."""

import datetime as dt
import sys
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.gate import recipes
from benchmarks.gate.logs import Log, Model, configure, movietweetings, news, online_retail, write_model
from benchmarks.harness import print_table
from eval_core.pipeline.night.nightly import run_nightly

RECIPES = (recipes.als, recipes.svd, recipes.knn)
NEWS_RECIPES = {
    "SVD, half-life 7 days": partial(recipes.svd, half_life=7, rank=10),
    "SVD, half-life 1 day": partial(recipes.svd, half_life=1, rank=10),
    "ALS": recipes.als,
    "kNN, half-life 2 days": partial(recipes.knn, half_life=2),
}
TOPICS, TOPIC_ITEMS = 200, 30


def suspected(log: Log, date: dt.date, models: Mapping[str, Model]) -> list[bool]:
    with tempfile.TemporaryDirectory() as name:
        for model, output in models.items():
            write_model(Path(name), model, date, output)
        night = run_nightly(configure(Path(name), log, models), [date])
        assert not night.faults, night.faults
        found = dict(night.runs[-1].table("leaks")["model", "suspected"].rows())
    return [found[model] for model in models]


def real_row(log: Log) -> list[str]:
    """Try honest models on 12 dates, and leaks of one to four days on every third of them."""
    honest, leaked = [], []
    for number in range(12):
        date = log.last_date - dt.timedelta(days=2 + 9 * number)
        # A day on which the shop was closed leaks nothing.
        sizes = {log.before(date, days).select(pl.len()).collect().item(): days for days in range(4, -1, -1)}
        lengths = sorted(sizes.values()) if number % 3 == 0 else [0]
        models = {
            f"{recipe.__name__}{days}": recipe(log.before(date, days), seed=100 + number)
            for days in lengths
            for recipe in RECIPES
        }
        found = suspected(log, date, models)
        honest += found[: len(RECIPES)]
        leaked += found[len(RECIPES) :]
    return [f'{log.name}, seen = "{log.seen}"', _count(leaked), _count(honest)]


def news_row(name: str) -> list[str]:
    """Try an honest model on 20 dates, and a leak of one to four days on every other one, under two tasks."""
    honest, leaked = [], []
    for log in (news("user"), news("next_item")):
        for number in range(20):
            date = log.last_date - dt.timedelta(days=number)
            lengths = [0, 1 + number // 2 % 4] if number % 2 else [0]
            models = {
                f"days{days}": NEWS_RECIPES[name](log.before(date, days), 100 + number) for days in lengths
            }
            found = suspected(log, date, models)
            honest += found[:1]
            leaked += found[1:]
    return [f"Simulated news, {name}", _count(leaked), _count(honest)]


def session_log(users: int, hours: float, per_day: float, seed: int) -> Log:
    """Simulate three weeks of sessions. Each keeps to one topic, and may run across the cutoff."""
    random, date = np.random.default_rng(seed), dt.date(2026, 3, 1)
    user = np.repeat(np.arange(users), random.poisson(21 * per_day * random.lognormal(-0.5, 1, users)))
    topic = np.where(random.random(len(user)) < 0.2, user % TOPICS, random.integers(TOPICS, size=len(user)))
    start, length = random.uniform(-13, 8, len(user)), random.exponential(hours / 24, len(user))
    session = np.repeat(np.arange(len(user)), 1 + random.poisson(2, len(user)))
    days = start[session] + length[session] * random.random(len(session))
    events = {
        "user_id": user[session],
        "item_id": topic[session] * TOPIC_ITEMS + random.integers(TOPIC_ITEMS, size=len(session)),
        "time": np.datetime64(date, "us") + (days * 86_400).astype("timedelta64[s]"),
    }
    return Log("Sessions", pl.DataFrame(events).filter(days < 8), "exclude", date)


def last_topic(history: pl.LazyFrame) -> pl.DataFrame:
    """Recommend ten items of the topic that the user saw last."""
    last = history.group_by("user_id").agg(pl.col("item_id").get(pl.col("time").arg_max()))
    first = pl.col("item_id") // TOPIC_ITEMS * TOPIC_ITEMS
    ranks = pl.LazyFrame({"rank": range(1, 11)})
    return last.join(ranks, how="cross").with_columns(first + pl.col("rank")).collect()


def session_row(label: str, users: int, hours: float, rates: tuple[float, ...], seeds: int) -> list[str]:
    results = []
    for per_day in rates:
        for seed in range(100, 100 + seeds):
            log = session_log(users, hours, per_day, seed)
            models = {
                f"days{days}": last_topic(log.before(log.last_date, days)) for days in (0, 1 + seed % 4)
            }
            results.append(suspected(log, log.last_date, models))
    honest, leaked = zip(*results, strict=True)
    return [f"Sessions of {label}, {users:,} users", _count(list(leaked)), _count(list(honest))]


def _count(found: list[bool]) -> str:
    return f"{sum(found)} of {len(found)}"


def main(users: int = 1_000_000) -> None:
    rows = [real_row(log) for log in (online_retail("keep"), online_retail("exclude"), movietweetings())]
    rows += map(news_row, NEWS_RECIPES)
    lengths = {"30 minutes": 0.5, "12 hours": 12, "5 days": 120}
    rows += [session_row(label, 10_000, hours, (0.1, 1), seeds=4) for label, hours in lengths.items()]
    rows.append(session_row("12 hours", users, 12, (0.2,), seeds=1))
    print_table(["Log", "Leaks found", "False alarms"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
