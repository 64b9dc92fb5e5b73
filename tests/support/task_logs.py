"""Small logs full of equal times and repeats, and each task's requests and rankings in plain Python."""

import datetime as dt
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby, pairwise, permutations
from statistics import fmean, stdev

import numpy as np
import polars as pl

from tests.support import brute_force

DATE, CUTOFF, END = "2024-03-10", dt.datetime(2024, 3, 10), dt.datetime(2024, 3, 17)
GRADES = {"view": 1, "buy": 3, "refund": 0}
ITEMS = list("abcdef")
METRICS = ["ndcg@3", "mrr@2", "recall@4", "map"]


def random_log(seed, events=260, users=9):
    random = np.random.default_rng(seed)
    slot = random.integers(-14, 16, events)
    return pl.DataFrame(
        {
            "user": (random.random(events) ** 3 * users * 3).astype(int).astype(str),
            "item": random.choice(ITEMS, events, p=[0.3, 0.25, 0.2, 0.1, 0.1, 0.05]),
            "time": np.datetime64(CUTOFF, "us") + slot * np.timedelta64(12, "h"),
            "event": random.choice(list(GRADES), events, p=[0.6, 0.3, 0.1]),
            "visit": ((slot + random.integers(0, 2, events)) // 4).astype(str),
        }
    )


def configure(folder, log, evaluation, more="", sessions=False):
    folder.write("log.parquet", log)
    columns = f'columns = {{ session = "{"visit" * sessions}" }}'
    grades = ", ".join(f"{event} = {grade}" for event, grade in GRADES.items())
    return folder.configure(
        f'batch_users = 5\n[log]\npath = "log.parquet"\n{columns}\n[relevance]\nevents = {{ {grades} }}\n'
        f"[evaluation]\nmetrics = {METRICS}\nsampled = []\n{evaluation}\n{more}"
    )


@dataclass
class Request:
    user: str
    relevant: dict
    time: dt.datetime = CUTOFF
    seen: set = field(default_factory=set)
    seeds: set = field(default_factory=set)
    context: list = field(default_factory=list)


def graded(events):
    grades = defaultdict(int)
    for event in events:
        grades[event["item"]] = max(grades[event["item"]], GRADES[event["event"]])
    return {item: grade for item, grade in grades.items() if grade}


def by_user(log, sessions=False, gap=None):
    """Each user's events before the window's end, in order, with the `session` of each."""
    rows = log.filter(pl.col("time") < END).sort("user", "time", "item").rows(named=True)
    for user, of_user in groupby(rows, lambda row: row["user"]):
        events = list(of_user)
        for before, event in pairwise([None, *events]):
            is_new = not before or (gap and event["time"] - before["time"] > gap)
            event["session"] = event["visit"] if sessions else event["time"] if is_new else before["session"]
        yield user, events


def steps(log, sessions=False, gap=None, drop_reloads=False):
    """Each step that follows another: its user, its events, and the events before it."""
    for user, events in by_user(log, sessions, gap):
        for time in sorted({event["time"] for event in events}):
            step, earlier = [e for e in events if e["time"] == time], [e for e in events if e["time"] < time]
            if {e["session"] for e in step} & {e["session"] for e in earlier}:
                last = {e["item"] for e in earlier if e["time"] == earlier[-1]["time"]}
                done = {(e["item"], e["event"]) for e in earlier if e["time"] == earlier[-1]["time"]}
                if not (drop_reloads and {(e["item"], e["event"]) for e in step} <= done):
                    yield user, step, earlier, last


def next_item(log, is_seen, **options):
    requests, follows = [], defaultdict(Counter)
    for user, step, earlier, last in steps(log, **options):
        time = step[0]["time"]
        seen = {event["item"] for event in earlier if is_seen(event, time)}
        relevant = {item: grade for item, grade in graded(step).items() if item not in seen}
        if time >= CUTOFF and relevant:
            requests.append(Request(user, relevant, time, seen, last, [event["item"] for event in earlier]))
        for item in last if time < CUTOFF else ():
            follows[item].update({event["item"] for event in step})
    return requests, follows


def related_items(log, sessions=False, gap=None):
    requests, together = [], defaultdict(Counter)
    for user, events in by_user(log, sessions, gap):
        baskets = defaultdict(list)
        for event in events:
            baskets[event["time"] < CUTOFF, event["session" if sessions or gap else "time"]].append(event)
        for (is_history, _), basket in baskets.items():
            for seed, item in permutations({event["item"] for event in basket} if is_history else (), 2):
                together[seed][item] += 1
            if not is_history and len(grades := graded(basket)) > 1:
                requests += [
                    Request(user, {i: g for i, g in grades.items() if i != seed}, seen={seed}, seeds={seed})
                    for seed in grades
                ]
    return requests, together


def popularity(log):
    return Counter(log.filter(pl.col("time") < CUTOFF).unique(["user", "item"])["item"])


def repeats(log, user):
    touched = (
        log.filter(pl.col("time") < CUTOFF, user=user).group_by("item").agg(pl.len(), pl.col("time").max())
    )
    return defaultdict(lambda: (0, CUTOFF), {item: (count, time) for item, count, time in touched.rows()})


def values(request, scores, metrics=METRICS):
    """By metric, for a ranking by these scores."""
    ties = brute_force.ties_of(list(scores.items()), ranked=False, seen=request.seen)
    return {
        name: sides[0] for name, sides in brute_force.over_tie_orders(metrics, ties, request.relevant).items()
    }


def mean_and_error(requests, numbers, average):
    numbers_by_user = defaultdict(list)
    for request, number in zip(requests, numbers, strict=True):
        numbers_by_user[request.user].append(number)
    if average == "user":
        means = list(map(fmean, numbers_by_user.values()))
        return fmean(means), stdev(means) / len(means) ** 0.5
    mean, users = fmean(numbers), len(numbers_by_user)
    squares = sum((sum(part) - mean * len(part)) ** 2 for part in numbers_by_user.values())
    return mean, (users / (users - 1) * squares) ** 0.5 / len(numbers)
