"""Titles, attributes, each item's contribution, and `diff`."""

import datetime as dt
from collections import Counter

import polars as pl
import pytest

from eval_core.engine.scoring.collectors import by_item
from tests.support import brute_force, small_log
from tests.support.small_log import DATE, Split

ITEMS = pl.DataFrame({"item_id": range(120)}).with_columns(
    title=pl.format("Thing {}", "item_id"), shelf=pl.col("item_id") % 2
)
SETTINGS = '[items]\npath = "items.csv"\nsegments = ["shelf"]\n'


@pytest.mark.parametrize("most", [5000, 7])
def test_contributions_equal_brute_force_and_add_up_however_many_are_named(folder, monkeypatch, most):
    monkeypatch.setattr(by_item, "MOST_ITEMS", most)
    folder.write("items.csv", ITEMS)
    folder.configure("batch_users = 25\n" + small_log.write(folder, SETTINGS).config.read_text()).run(DATE)
    split, earned, hits, listed = Split(), Counter(), Counter(), Counter()
    for user, grades in split.relevant.items():
        ranking = split.ranking(user)[:10]
        listed.update(ranking)
        for item in set(ranking) & set(grades):
            hits[item] += 1
            earned[item] += brute_force.metric(
                "ndcg@10", [listed if listed == item else None for listed in ranking], grades
            )
    rows = folder.sql("from item_metrics where model = 'mine'")
    assert len(rows) <= most + 1
    assert rows["contribution"].sum() == pytest.approx(earned.total() / len(split.relevant))
    assert (rows["hits"].sum(), rows["relevant"].sum()) == (
        hits.total(),
        sum(map(len, split.relevant.values())),
    )
    for row in rows.filter(pl.col("item_id") != "(other)").rows(named=True):
        item = row["item_id"]
        assert (row["title"], row["listed"], row["hits"]) == (f"Thing {item}", listed[item], hits[item])
        assert row["contribution"] == pytest.approx(earned[item] / len(split.relevant))
    odd = split.values("ndcg@10", {item for item in split.catalogue if int(item) % 2})
    found = folder.sql(
        "select value from metrics where model = 'mine' and metric = 'ndcg@10' and segment = 'item.shelf=1'"
    )
    assert found.item() == pytest.approx(sum(odd.values()) / len(odd))


def test_lists_are_compared_between_models_and_from_night_to_night(folder):
    small_log.write(
        folder,
        f'[evaluation]\nseen = "keep"\n[models.twin]\npath = "recs/{DATE}.parquet"\ntrained_until = {DATE}\n',
    )
    known = (
        small_log.lists()
        .with_columns(pl.col("item_id").cast(int) % 90)
        .unique(["user_id", "item_id"], maintain_order=True)
    )
    known = known.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user_id"))
    folder.write(f"recs/{DATE}.parquet", known)
    folder.write("recs/2024-03-11.parquet", known.filter(pl.col("rank") <= 5))
    folder.run(DATE, "2024-03-11")
    rows = folder.sql(
        "select date::varchar, versus, shared from list_overlaps where model = 'mine' "
        "and versus in ('mine', 'twin') order by all"
    )
    assert rows.rows() == [
        ("2024-03-10", "twin", pytest.approx(1)),
        ("2024-03-11", "mine", pytest.approx(0.5)),
        ("2024-03-11", "twin", pytest.approx(0.5)),
    ]


@pytest.mark.parametrize(
    ("where", "titles"),
    [("", ["late", "late"]), ("where = \"time <= '{date}'\"", ["early", "late"])],
    ids=["alike", "by date"],
)
def test_each_date_of_a_run_gets_its_titles_from_the_log(folder, where, titles):
    small_log.write(folder, f'[evaluation]\nseen = "keep"\n[items]\n{where}\n')
    folder.write("recs/2024-03-11.parquet", small_log.lists())
    events = small_log.events().with_columns(title=pl.lit("early"))
    renamed = events.with_columns(time=small_log.CUTOFF + dt.timedelta(hours=1), title=pl.lit("late"))
    folder.write("log.parquet", pl.concat([events, renamed, renamed]))
    assert not folder.run(DATE, "2024-03-11").faults
    found = folder.sql("select title from item_metrics where item_id = '0' and model = 'mine' order by date")
    assert found["title"].to_list() == titles


def test_diff_tells_what_buying_again_misses_and_gains_on_online_retail(folder, public_data):
    assert folder.command("init", public_data / "online-retail/onlineretail.csv.gz").exit_code == 0
    folder.configure(folder.config.read_text().replace('seen = "exclude"', 'seen = "keep"')).run("2011-11-01")
    first_screen = "\n".join(folder.command("diff", "repeat", "popular").stdout.splitlines()[:6])
    assert "repeat finds 0 " in first_screen
    assert "POSTAGE" in first_screen
