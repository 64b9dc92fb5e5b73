"""A project large enough for the gate: users who keep to one shelf of items, and lists that know which."""

import datetime as dt
import json
import shutil
from functools import cache

import numpy as np
import polars as pl
import pytest

from tests.support.project import Folder

USERS, SHELVES, SHELF = 600, 10, 40
DAYS, EVENTS_A_DAY = 36, 200
FIRST = dt.date(2025, 3, 1)
EARLIER, DATE = "2025-03-29", "2025-03-30"  # the last two dates with a complete window
TRAINED = ("--trained-until", DATE)
CONFIG = f"""
[log]
path = "logs/*.csv"
[models.old]
path = "old.parquet"
trained_until = 2025-03-28
[models.new]
path = "new.parquet"
trained_until = {EARLIER}
"""


def user_id(number):
    return f"person-{number:04}"


@cache
def events():
    rng = np.random.default_rng(0)
    users = rng.integers(USERS, size=DAYS * EVENTS_A_DAY)
    items = users % SHELVES * SHELF + rng.integers(SHELF, size=len(users))
    # Some favourites of everyone's, which give `popular` something to find.
    items = np.where(rng.random(len(users)) < 0.2, 1000 + rng.integers(15, size=len(users)), items)
    days = [FIRST + dt.timedelta(days=row // EVENTS_A_DAY) for row in range(len(users))]
    return pl.DataFrame({"user_id": list(map(user_id, users)), "item_id": items, "time": days})


def relevant():
    """The pairs of DATE's window that are not in its history."""
    in_window = pl.col("time") >= dt.date.fromisoformat(DATE)
    pairs = ["user_id", "item_id"]
    return (
        events()
        .filter(in_window)
        .join(events().filter(~in_window), pairs, "anti")[pairs]
        .unique()
        .sort(pairs)
    )


def lists(right=20, seed=0):
    """Twenty items a user: so many from their own shelf, at random ranks, and the rest from the next."""
    rng = np.random.default_rng(seed)
    users = np.repeat(np.arange(USERS), 20)
    place = rng.random((USERS, SHELF)).argsort(axis=1)[:, :20].ravel()
    wrong = rng.random((USERS, 20)).argsort(axis=1).ravel() >= right
    return pl.DataFrame(
        {
            "user_id": list(map(user_id, users)),
            "item_id": (users + wrong) % SHELVES * SHELF + place,
            "rank": np.tile(np.arange(1, 21), USERS),
        }
    )


def write(folder, more=""):
    for (day,), rows in events().group_by("time"):
        folder.write(f"logs/{day}.csv", rows)
    folder.write("old.parquet", lists(right=15))
    folder.write("new.parquet", lists())
    return folder.configure(CONFIG + more)


@cache
def _evaluated(base):
    folder = write(Folder(base / "tastes"))
    assert not folder.run(EARLIER, DATE).faults
    return folder


@pytest.fixture(name="project")
def evaluated(folder, tmp_path_factory):
    """A copy of the project, with both dates evaluated."""
    shutil.copytree(_evaluated(tmp_path_factory.getbasetemp()).path, folder.path, dirs_exist_ok=True)
    return folder


def gate(folder, *options, model="new", baseline="old"):
    """The command's JSON, with its exit status."""
    result = folder.command("gate", model, "--baseline", baseline, "--date", DATE, "--json", *options)
    return json.loads(result.stdout) | {"status": result.exit_code}


def gate_lists(folder, rows, *options, **names):
    return gate(folder, "--path", folder.write("given.parquet", rows), *TRAINED, *options, **names)


def run_ids(folder):
    return [f"{run.parent.name}.{int(run.name)}" for run in sorted(folder.warehouse.glob("runs/*/*"))]
