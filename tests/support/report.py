"""Small projects whose results are known by construction, and what their page holds."""

import datetime as dt
import json
import re
from functools import cached_property

import polars as pl

from eval_core.report.page import write_report
from eval_core.report.published_rows import read_published
from tests.support import task_logs

DATE = dt.date(2024, 3, 10)
CONFIG = '[log]\npath = "log.csv"\n[evaluation]\nwindow = "1d"\nmetrics = ["ndcg@10"]\n'
ATTRIBUTES = '[segments]\nattributes = "users.csv"\nby = ["group"]\n'
LOG_COLUMNS = ["user_id", "item_id", "time"]
LIST_COLUMNS = ["user_id", "item_id", "rank"]


def user_id(number):
    return f"private-{number}"


def shop(folder, models, more="", users=40, days=2):
    """Each day user n takes item n mod 20 of that day. `models` says for how many users each ranks it first."""
    events = [(user_id(user), "old", DATE - dt.timedelta(days=1)) for user in range(users)] + [
        (user_id(user), f"{day}-{user % 20}", DATE + dt.timedelta(days=day))
        for day in range(days)
        for user in range(users)
    ]
    folder.write("log.csv", pl.DataFrame(events, LOG_COLUMNS, orient="row"))
    tables = ""
    for number, (name, hits) in enumerate(models.items()):
        for day in range(days):
            rows = [(user_id(user), f"{day}-{(user + (user >= hits)) % 20}", 1) for user in range(users)]
            lists = pl.DataFrame(rows, LIST_COLUMNS, orient="row")
            folder.write(f"{number}/{DATE + dt.timedelta(days=day)}.parquet", lists)
        tables += f'[models.{json.dumps(name)}]\npath = "{number}/{{date}}.parquet"\n'
    return folder.configure(CONFIG + more + tables)


def served_shop(folder):
    """Three dates on which `logged` ranks the day's item a first, and `better` its item b.

    Each of 400 users is shown both items. 300 take a, of whom 160 click it. 20 find b unaided, and 360, 170
    and 240 click it. So the reward of `better` falls, and on the last date it still beats that of `logged`,
    which then leads in the log. The group "tiny" shrinks from six users to three, which is too few to publish.
    """
    users = range(400)
    before = DATE - dt.timedelta(days=1)
    others = [f"other-{number}" for number in range(20)]
    events = [(user_id(user), f"old-{number}", before) for user in users for number in range(20)]
    events += [("passer-by", item, before) for item in others]
    impressions = []
    for day, clicks_on_b in enumerate((360, 170, 240)):
        date = DATE + dt.timedelta(days=day)
        a, b = f"{day}-a", f"{day}-b"
        clickers = {a: users[:160], b: users[-clicks_on_b:]}
        takers = {a: users[:300], b: [*users[:20], *clickers[b]]}
        events += [(user_id(user), item, date) for item in takers for user in takers[item]]
        impressions += [
            (user_id(user), f"{user}-{item}", item, 1, int(user in clickers[item]), 0.5, date)
            for item in clickers
            for user in users
        ]
        earlier = [f"{past}-{item}" for past in range(day) for item in "ab"]
        for model, items in {
            "logged": [a, *others, *earlier, b],
            "better": [b, a, *others, *earlier],
        }.items():
            rows = [(user_id(user), item, rank) for user in users for rank, item in enumerate(items, 1)]
            folder.write(f"{model}/{date}.parquet", pl.DataFrame(rows, LIST_COLUMNS, orient="row"))
        tiny = users[40 : 46 if day == 0 else 43]
        label(folder, ["tiny" if user in tiny else "large" for user in users], f"users/{date}.csv")
    folder.write("log.csv", pl.DataFrame(events, LOG_COLUMNS, orient="row"))
    columns = ["user_id", "request_id", "item_id", "position", "reward", "propensity", "time"]
    folder.write("shown.parquet", pl.DataFrame(impressions, columns, orient="row"))
    return folder.configure(
        CONFIG.replace('"ndcg@10"]', '"precision@1", "ndcg@10"]\nsampled = ["uniform:1"]')
        + ATTRIBUTES.replace("users.csv", "users/{date}.csv")
        + '[impressions]\npath = "shown.parquet"\nk = 1\n'
        + "".join(f'[models.{model}]\npath = "{model}/{{date}}.parquet"\n' for model in ("logged", "better"))
    )


def random_shop(folder, log, evaluation, more):
    """A project on one of `task_logs`, scored in one batch, which is quicker than its many small ones."""
    task_logs.configure(folder, log, evaluation, more)
    return folder.configure(folder.config.read_text().replace("batch_users = 5\n", ""))


def label(folder, groups, file="users.csv"):
    """Write the attribute file of ATTRIBUTES."""
    folder.write(file, pl.DataFrame({"user_id": map(user_id, range(len(groups))), "group": groups}))


class Page:
    """A report, and the data that its script lays out. `day` is that of the page's own date."""

    def __init__(self, folder, date=None):
        self.folder = folder
        self.file = folder.path / "report.html"
        write_report(folder.warehouse, self.file, date)
        self.source = self.file.read_text(encoding="utf-8")
        self.data = json.loads(re.search(r'id="data">(.*?)</script>', self.source, re.DOTALL)[1])
        self.day = self.data["days"][self.data["dates"][-1]["date"]]
        self.answer = self.day["answer"]
        self.notices = " ".join(notice["text"] for notice in self.day["notices"])

    @cached_property
    def results(self):
        """Those of the newest date, whose sentences the page quotes."""
        return read_published(self.folder.warehouse, None).runs[-1].results

    def pair(self, *models):
        return next(pair for pair in self.day["pairs"] if pair["models"] == sorted(models))
