"""A project with an even log of 120 events a day, for tests that run night after night."""

import datetime as dt

import polars as pl

from eval_core.configuration import read_configuration
from eval_core.pipeline.night.nightly import run_nightly

FIRST, DAYS, USERS = dt.date(2024, 1, 1), 50, 120
SETTINGS = """
[log]
path = "logs/*.parquet"
[evaluation]
window = "1d"
metrics = ["ndcg@5"]
sampled = []
seen = "keep"
"""
DATED = '[models.mine]\npath = "recs/{date}.parquet"\n'
FIXED = '[models.mine]\npath = "recs.parquet"\ntrained_until = 2024-01-01\n'
FUNCTION = '[models.mine]\nscorer = "{module}:score"\ntrained_until = 2024-01-01\n'


def day(number):
    return FIRST + dt.timedelta(days=number)


def events(date, users=USERS, shift=0):
    """Each user takes their favourite of 30 items, or one `shift` further on."""
    user = pl.int_range(users, eager=True)
    noon = dt.datetime.combine(date, dt.time(12))
    return pl.DataFrame({"user_id": user, "item_id": (user + shift) % 30, "time": noon})


def lists(users=USERS, shift=0):
    """Each user's favourite comes first, unless shifted. One user in five never gets theirs."""
    firsts = [user + shift + (user % 5 == 0) * 5 for user in range(users)]
    rows = [(user, (first + rank) % 30, rank + 1) for user, first in enumerate(firsts) for rank in range(5)]
    return pl.DataFrame(rows, schema=["user_id", "item_id", "rank"], orient="row")


def write(folder, models=DATED, top="", first=FIRST, users=USERS):
    dates = [first + dt.timedelta(days=number) for number in range(DAYS)]
    folder.write("logs/all.parquet", pl.concat(events(date, users) for date in dates))
    rows = lists(users)
    for name in ("recs.parquet", *(f"recs/{date}.parquet" for date in dates[30:])):
        folder.write(name, rows)
    return folder.configure(top + SETTINGS + models)


def scheduled(folder, number):
    """The run that is due at three in the morning after that day."""
    due = dt.datetime.combine(day(number + 1), dt.time(3))
    return run_nightly(read_configuration(folder.config), [None], scheduled_for=due)


def run_ids(folder):
    return folder.sql("select run_id from runs order by date, revision")["run_id"].to_list()
