"""A small random log with a model, and the split of it written out in plain Python."""

import datetime as dt
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import polars as pl

from tests.support import brute_force

DATE = dt.date(2024, 3, 10)
CUTOFF, END = dt.datetime(2024, 3, 10), dt.datetime(2024, 3, 17)
GRADES = {"view": 1, "cart": 2, "buy": 3}
LOG = '[log]\npath = "log.parquet"\n'
RULE = "[relevance]\nevents = { view = 1, cart = 2, buy = 3 }\n"
MODEL = '[models.mine]\npath = "recs/{date}.parquet"\n'


@cache
def events():
    random, count = np.random.default_rng(3), 3200
    seconds = random.integers(-45 * 86400, 9 * 86400, count)
    # Some users and items only arrive with the window.
    late = (seconds >= 0) & (random.random(count) < 0.15)
    return pl.DataFrame(
        {
            "user_id": (random.random(count) ** 3 * 120).astype(int) + 120 * late,
            "item_id": (random.random(count) ** 2 * 90).astype(int) + 20 * (late & (seconds % 2 == 0)),
            "time": np.datetime64(CUTOFF, "us") + seconds * 1_000_000,
            "event": random.choice(["view", "cart", "buy", "refund"], count, p=[0.5, 0.2, 0.2, 0.1]),
        }
    ).cast({"user_id": str, "item_id": str})


@cache
def lists(seed=0):
    random = np.random.default_rng(seed)
    rows = [
        (str(user), str(item), rank)
        for user in range(200)
        if user % 9
        for rank, item in enumerate(np.argsort(np.arange(120) * random.random(120))[:15], 1)
    ]
    return pl.DataFrame(rows, schema=["user_id", "item_id", "rank"], orient="row")


def write(folder, more=""):
    folder.write("log.parquet", events())
    folder.write(f"recs/{DATE}.parquet", lists())
    return folder.configure(LOG + RULE + MODEL + more)


class Split:
    def __init__(self, makes_seen=lambda time, event: True):
        self.history, self.seen, recent = defaultdict(set), defaultdict(set), set()
        graded = defaultdict(dict)
        for user, item, time, event in events().rows():
            if time < CUTOFF:
                self.history[user].add(item)
                self.seen[user] |= {item} if makes_seen(time, event) else set()
                recent |= {(user, item)} if time >= CUTOFF - dt.timedelta(days=28) else set()
            elif time < END:
                graded[user][item] = max(graded[user].get(item, 0), GRADES.get(event, 0))
        kept = {
            user: {item: grade for item, grade in grades.items() if grade and item not in self.seen[user]}
            for user, grades in graded.items()
        }
        self.relevant = {user: grades for user, grades in kept.items() if grades}
        self.catalogue = set(events().filter(pl.col("time") < END)["item_id"])
        self.popularity = Counter(item for _, item in recent)
        self.recent_users = len({user for user, _ in recent})

    def ranking(self, user):
        listed = lists().filter(user_id=user).sort("rank")["item_id"]
        return [item for item in listed if item not in self.seen[user]]

    def values(self, metric, items=None):
        """By user, counting only `items` as relevant if they are given."""
        relevant = {
            user: {item: grade for item, grade in grades.items() if items is None or item in items}
            for user, grades in self.relevant.items()
        }
        return {
            user: brute_force.metric(metric, self.ranking(user), grades)
            for user, grades in relevant.items()
            if grades
        }
