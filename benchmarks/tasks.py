"""Next item and slates beside plain queries for the same metric: python -m benchmarks.tasks [--scale S]"""

import argparse
import datetime as dt
import shutil
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from benchmarks.harness import WORKSPACE, measure, print_table
from eval_core import Split, evaluate
from eval_core.configuration import read_configuration
from eval_core.pipeline.project import open_project

DATE, ITEMS, NEIGHBOURS, SLATE = dt.date(2025, 3, 29), 50_000, 20, 20
LOOPED_REQUESTS = 2000
_CONFIGURATION = """
[log]
path = "log.parquet"
[evaluation]
task = "next_item"
requests = "all"
average = "request"
metrics = ["mrr@10"]
sampled = []
baselines = []
"""
_NEXT_ITEM = """
with steps as (
    select *, lag(item_id) over (partition by user_id order by time) as seed_item_id from '{folder}/log.parquet'
), firsts as (
    select user_id, item_id, min(time) as first_time from steps group by all
), requests as (
    select row_number() over () as request, user_id, time, seed_item_id, item_id as target
    from steps join firsts using (user_id, item_id)
    where time >= '{date}' and seed_item_id is not null and time = first_time
), unseen as (
    select item_id = target as is_hit, row_number() over (partition by request order by rank) as slot
    from requests join '{folder}/neighbours.parquet' using (seed_item_id) left join firsts using (user_id, item_id)
    where first_time is null or first_time >= time
)
select sum(1 / slot) / (select count(*) from requests) from unseen where is_hit and slot <= 10
"""
_SLATES = """
with ranked as (
    select qid, label, row_number() over (partition by qid order by score desc) as slot from '{folder}/slates.parquet'
), requests as (
    select sum(label / log2(slot + 1)) filter (slot <= 10) as dcg, sum(label)::integer as hits from ranked group by qid
)
select avg(coalesce(dcg, 0) / list_sum([1 / log2(1 + slot) for slot in range(1, 1 + least(10, hits))]))
from requests where hits > 0
"""


def write_inputs(folder: Path, scale: float) -> None:
    """About 1M requests after 3M events of history, and 10M slate rows."""
    random, users, events = np.random.default_rng(0), round(100_000 * scale), 46
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    # A user mostly moves on to a near item, and the neighbours are the nearest.
    moves = np.where(
        random.random((users, events)) < 0.6,
        random.geometric(0.15, (users, events)),
        random.integers(0, ITEMS, (users, events)),
    )
    seconds = random.integers(-21 * 86_400, 7 * 86_400 - 60, users * events) // 60 * 60
    seconds = np.sort(seconds.reshape(users, events)) + np.arange(events)
    log = {"user_id": np.arange(users).repeat(events), "item_id": (moves.cumsum(axis=1) % ITEMS).ravel()}
    pl.DataFrame(log | {"time": np.datetime64(DATE, "us") + seconds.ravel() * 1_000_000}).sort(
        "time"
    ).write_parquet(folder / "log.parquet")
    seed, rank = np.arange(ITEMS).repeat(NEIGHBOURS), np.tile(np.arange(1, NEIGHBOURS + 1), ITEMS)
    pl.DataFrame({"seed_item_id": seed, "item_id": (seed + rank) % ITEMS, "rank": rank}).write_parquet(
        folder / "neighbours.parquet"
    )
    (folder / "nightrank.toml").write_text(_CONFIGURATION)
    with open_project(read_configuration(folder / "nightrank.toml")) as project:
        project.store.commit()
    score = random.normal(size=round(10_000_000 * scale))
    label = (score + random.normal(size=len(score)) > 1.8).astype(np.int8)
    pl.DataFrame({"qid": np.arange(len(score)) // SLATE, "label": label, "score": score}).write_parquet(
        folder / "slates.parquet"
    )


def call(name: str, folder: str) -> Callable[[], float]:
    def query(text: str) -> float:
        with duckdb.connect() as database:
            database.execute("set enable_progress_bar = false")
            return database.sql(text.format(folder=folder, date=DATE)).fetchall()[0][0]

    def split() -> Split:
        return Split.from_configuration(f"{folder}/nightrank.toml", DATE)

    def loop() -> float:
        from sklearn.metrics import roc_auc_score

        slates = (slate for _, slate in first.group_by("qid") if 0 < slate["label"].sum() < len(slate))
        return float(np.mean([roc_auc_score(slate["label"], slate["score"]) for slate in slates]))

    slates, neighbours = f"{folder}/slates.parquet", f"{folder}/neighbours.parquet"
    first = pl.read_parquet(slates, n_rows=LOOPED_REQUESTS * SLATE)
    return {
        "next_item": lambda: split().evaluate(neighbours)["mrr@10"],
        "next_item by SQL": lambda: query(_NEXT_ITEM),
        "slates": lambda: evaluate(slates, metrics=["ndcg@10"])["ndcg@10"],
        "slates by SQL": lambda: query(_SLATES),
        "auc": lambda: evaluate(first, metrics=["auc"])["auc"],
        "auc by scikit-learn": loop,
    }[name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    write_inputs(folder := WORKSPACE / "tasks", parser.parse_args().scale)
    rows = []
    for name, peer in (("next_item", "SQL"), ("slates", "SQL"), ("auc", "scikit-learn")):
        ours, theirs = (
            measure("benchmarks.tasks:call", label, folder, repeats=3, slow_seconds=10)
            for label in (name, f"{name} by {peer}")
        )
        times = [
            ours.seconds,
            ours.peak_gb,
            peer,
            theirs.seconds,
            theirs.peak_gb,
            theirs.seconds / ours.seconds,
        ]
        rows.append([name, *times, f"{abs(ours.values - theirs.values):.0e}"])
    print(Split.from_configuration(folder / "nightrank.toml", DATE), end="\n\n")
    print_table(["Work", "Seconds", "GB", "Peer", "Seconds", "GB", "Ratio", "Difference"], rows)


if __name__ == "__main__":
    main()
