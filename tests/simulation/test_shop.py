from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from eval_core.simulation.large_files import plausible_lists, write_lists, write_log
from eval_core.simulation.serving import serve
from eval_core.simulation.shop import Shop

SHOP = Shop(users=2_000, items=2_000, events_per_day=4_000, days=14)


def test_a_day_depends_only_on_the_seed():
    other = replace(SHOP)
    other.events(2)
    assert_frame_equal(other.events(5), SHOP.events(5))
    assert not replace(SHOP, seed=1).events(5).equals(SHOP.events(5))


def test_string_ids_name_the_same_events():
    named = replace(SHOP, string_ids=True).events(3)
    numbered = named.with_columns(pl.col("user_id", "item_id").str.slice(1).cast(pl.Int64))
    assert_frame_equal(numbered, SHOP.events(3))


def test_the_log_looks_like_a_shop(tmp_path):
    written = write_log(SHOP, tmp_path)
    log = pl.read_parquet(tmp_path)
    assert len(log) == written == pytest.approx(14 * 4_000, rel=0.05)
    assert log["time"].is_sorted()
    assert log["event"].value_counts(sort=True)["event"].to_list() == ["view", "cart", "purchase"]
    first_week, second_week = log.head(written // 2), log.tail(written // 2)
    for column in ("user_id", "item_id"):
        assert log[column].unique_counts().top_k(200).sum() > 0.35 * written
        assert set(second_week[column]) - set(first_week[column])


def test_lists_are_full_and_never_repeat_an_item(tmp_path):
    write_lists(SHOP, tmp_path, day=7, quality=0.9)
    lists = pl.read_parquet(tmp_path)
    assert len(lists) == lists.n_unique(["user_id", "item_id"]) == 100 * SHOP.users


def test_better_lists_hit_more():
    viewed = SHOP.events(7)
    hits = [
        len(viewed.join(pl.concat(plausible_lists(SHOP, 7, quality, k=10)), ["user_id", "item_id"]))
        for quality in (0.1, 0.5, 0.9)
    ]
    assert hits[0] < hits[1] < hits[2]


def test_propensities_are_the_chances_of_being_shown():
    lists = np.tile(np.argsort(-SHOP.appeal(0))[:10], (SHOP.users, 1))
    shown = serve(SHOP, 0, lists, requests=50_000, randomised=0.5).impressions()
    assert shown.n_unique(["request_id", "item_id"]) == len(shown)
    items = shown.group_by("item_id").agg(pl.len(), expected=pl.first("propensity") * len(shown) / 10)
    common = items.filter(pl.col("expected") > 100)
    assert len(common) > 100
    assert ((common["len"] - common["expected"]).abs() < 4.5 * common["expected"].sqrt()).all()
