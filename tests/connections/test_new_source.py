"""A source that is defined here, and nowhere in the package, serves the log and a model's lists."""

import datetime as dt

import polars as pl
import pytest

from eval_core.errors import InputError
from eval_core.readers.sources.fetched import frame_as_file
from eval_core.readers.sources.source import Source

SHELF: dict[str, pl.DataFrame] = {}


class Shelf(Source):
    scheme = "shelf"

    def files(self):
        names = [name for name in SHELF if name == self.path or name.startswith(f"{self.path}/")]
        return [frame_as_file(name, SHELF[name]) for name in names]


def day_of_events(day):
    """Each of four users meets a new item."""
    users = range(4)
    items = [10 * day + user for user in users]
    return pl.DataFrame({"user_id": users, "item_id": items, "timestamp": dt.datetime(2026, 3, day, 12)})


@pytest.fixture
def project(folder):
    SHELF.clear()
    SHELF.update({f"shelf://log/{day}": day_of_events(day) for day in (1, 2, 3)})
    # The items of users 0, 1 and 2 stand first, second and nowhere. User 3 has no list.
    SHELF["shelf://lists/2026-03-03"] = pl.DataFrame(
        {"user_id": [0, 1, 1, 2], "item_id": [30, 30, 31, 30], "rank": [1, 1, 2, 1]}
    )
    return folder.configure(
        '[log]\npath = "shelf://log"\n[evaluation]\nwindow = "1d"\nmetrics = ["mrr@5"]\n'
        '[models.mine]\npath = "shelf://lists/{date}"\n'
    )


def test_a_night_reads_the_log_and_lists_from_it(project):
    assert not project.run("2026-03-03").faults
    chosen = "model = 'mine' and segment = 'all' and metric = 'mrr@5' and candidates = 'full'"
    assert project.sql(f"select value from metrics where {chosen}").item() == pytest.approx((1 + 1 / 2) / 4)


def test_its_files_follow_the_rules_of_any_log(project):
    project.run("2026-03-03")
    del SHELF["shelf://log/1"]
    SHELF["shelf://log/4"] = day_of_events(4)
    assert "16" in project.command("check", "--date", "2026-03-03").stdout.split()

    SHELF["shelf://log/2"] = day_of_events(2).head(3)
    with pytest.raises(InputError, match="shelf://log/2 has changed and lacks 1 of the events"):
        project.run("2026-03-03")


def test_a_path_at_which_it_has_nothing_is_named(project):
    project.configure('[log]\npath = "shelf://other"\n')
    with pytest.raises(InputError, match="shelf://other: no such file"):
        project.run("2026-03-03")
