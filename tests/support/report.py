"""Small projects whose results are known by construction, and what their page holds."""

import datetime as dt
import json
import re

import polars as pl

from eval_core.report.page import write_report

DATE = dt.date(2024, 3, 10)
CONFIG = '[log]\npath = "log.csv"\n[evaluation]\nwindow = "1d"\nmetrics = ["ndcg@10"]\n'
ATTRIBUTES = '[segments]\nattributes = "users.csv"\nby = ["group"]\n'


def user_id(number):
    return f"private-{number}"


def shop(folder, models, more="", users=40, days=2):
    """Each day user n takes item n mod 20 of that day. `models` says for how many users each ranks it first."""
    events = [(user_id(user), "old", DATE - dt.timedelta(days=1)) for user in range(users)] + [
        (user_id(user), f"{day}-{user % 20}", DATE + dt.timedelta(days=day))
        for day in range(days)
        for user in range(users)
    ]
    folder.write("log.csv", pl.DataFrame(events, ["user_id", "item_id", "time"], orient="row"))
    tables = ""
    for number, (name, hits) in enumerate(models.items()):
        for day in range(days):
            rows = [(user_id(user), f"{day}-{(user + (user >= hits)) % 20}", 1) for user in range(users)]
            lists = pl.DataFrame(rows, ["user_id", "item_id", "rank"], orient="row")
            folder.write(f"{number}/{DATE + dt.timedelta(days=day)}.parquet", lists)
        tables += f'[models.{json.dumps(name)}]\npath = "{number}/{{date}}.parquet"\n'
    return folder.configure(CONFIG + more + tables)


def label(folder, groups):
    """Write the attribute file of ATTRIBUTES."""
    folder.write("users.csv", pl.DataFrame({"user_id": map(user_id, range(len(groups))), "group": groups}))


class Page:
    """A report, and the data that its script lays out. `day` is that of the page's own date."""

    def __init__(self, folder, date=None):
        self.file = folder.path / "report.html"
        write_report(folder.warehouse, self.file, date)
        self.source = self.file.read_text(encoding="utf-8")
        self.data = json.loads(re.search(r'id="data">(.*?)</script>', self.source, re.DOTALL)[1])
        self.day = self.data["days"][self.data["dates"][-1]["date"]]
        self.answer = self.day["answer"]
        self.notices = " ".join(notice["text"] for notice in self.day["notices"])

    def pair(self, *models):
        return next(pair for pair in self.day["pairs"] if pair["models"] == sorted(models))
