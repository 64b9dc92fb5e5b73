"""A small shop with stock, countries and several outcomes, and its requests in plain Python."""

import datetime as dt
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tests.support import task_logs
from tests.support.task_logs import CUTOFF, GRADES, ITEMS

STOCKED = [*ITEMS, "g"]  # Nobody has touched the last.
COUNTRIES, TIERS = ["de", "fr", None], ["gold", "basic", None]
OUTCOMES = """
[outcomes.spent]
sql = "2 * count(*) filter (event = 'buy')"
[outcomes.refunds]
events = { refund = 1 }
harm = true
"""


def grades_by(outcome, events):
    grades = defaultdict(int)
    for event in events:
        item, kind = event["item"], event["event"]
        if outcome == "spent":
            grades[item] += 2 * (kind == "buy")
        else:
            grades[item] = max(grades[item], kind == "refund" if outcome else GRADES[kind])
    return {item: int(grade) for item, grade in grades.items() if grade}


@dataclass
class Stock:
    """Rows of an item, a country, a tier and a period, any of the last four empty."""

    rows: list
    users: dict  # their country and tier. Some users are not there

    @classmethod
    def random(cls, seed, log):
        random = np.random.default_rng(seed)

        def pick(values):
            return values[random.integers(len(values))]

        rows = [("a", None, None, None, None)]
        for _ in range(22):
            start = CUTOFF + dt.timedelta(hours=12 * int(random.integers(-4, 12)))
            end = start + dt.timedelta(hours=12 * int(random.integers(0, 8)))
            period = pick([start, start, None]), pick([end, end, None])
            rows.append((pick(STOCKED), pick(COUNTRIES), pick([*TIERS, None, None]), *period))
        return cls(rows, {user: (pick(COUNTRIES), pick(TIERS)) for user in sorted(set(log["user"]))[1:]})

    def eligible(self, user, time):
        country, tier = self.users.get(user, (None, None))
        return {
            item
            for item, in_country, for_tier, start, end in self.rows
            if in_country in (None, country) and for_tier in (None, tier) and (start or time) <= time
            if end is None or time < end
        }

    @property
    def known(self):
        return {*ITEMS, *(row[0] for row in self.rows)}

    @property
    def table(self):
        schema = dict.fromkeys(["item_id", "country", "tier"], pl.String) | dict.fromkeys(
            ["from", "until"], pl.Datetime
        )
        return pl.DataFrame(self.rows, schema, orient="row")

    @property
    def attributes(self):
        rows = [(user, *values) for user, values in self.users.items()]
        return pl.DataFrame(rows, ["user_id", "country", "tier"], orient="row")

    def write(self, folder):
        """Returns the tables of the configuration that name the files."""
        folder.write("stock.parquet", self.table)
        folder.write("users.parquet", self.attributes)
        return (
            '[segments]\nattributes = "users.parquet"\n'
            '[eligibility]\npath = "stock.parquet"\nmatch = ["country", "tier"]\n'
        )


@dataclass
class Request:
    user: str
    grades: dict  # by outcome, and under None by the relevance rule
    candidates: set  # eligible and unseen
    seeds: set = field(default_factory=set)


def requests_of(task, log, stock, *, keeps_seen):
    """Every request that has a relevant item by some rule. Without `stock`, all logged items are eligible."""
    requests = []

    def add(user, events, time, seen, seeds=frozenset()):
        candidates = (stock.eligible(user, time) if stock else set(ITEMS)) - seen
        chosen = [event for event in events if event["item"] in candidates]
        grades = {outcome: grades_by(outcome, chosen) for outcome in (None, "spent", "refunds")}
        if any(grades.values()):
            requests.append(Request(user, grades, candidates, seeds))

    def seen_in(events):
        return set() if keeps_seen else {event["item"] for event in events}

    if task == "next_item":
        for user, step, earlier, last in task_logs.steps(log, drop_reloads=keeps_seen):
            if step[0]["time"] >= CUTOFF:
                add(user, step, step[0]["time"], seen_in(earlier), last)
        return requests
    for user, events in task_logs.by_user(log, sessions=True):
        in_window = [event for event in events if event["time"] >= CUTOFF]
        if task == "user":
            add(user, in_window, CUTOFF, seen_in(event for event in events if event["time"] < CUTOFF))
        for visit in {event["visit"] for event in in_window} if task == "related_items" else ():
            basket = [event for event in in_window if event["visit"] == visit]
            start = basket[0]["time"]
            for seed in grades_by(None, basket):
                if not stock or seed in stock.eligible(user, start):
                    add(user, basket, start, {seed}, {seed})
    return requests
