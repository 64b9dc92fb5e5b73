"""Stored values stand for new ones only while all that they depend on is the same."""

import datetime as dt
import sys

import polars as pl
import pytest

from eval_core.configuration import read_configuration
from eval_core.pipeline.gating import run_gate
from eval_core.pipeline.night.nightly import run_nightly
from tests.support import tastes
from tests.support.project import Folder
from tests.support.tastes import DATE, gate, gate_lists, lists, run_ids

PRICED = '[items]\npath = "items.csv"\n[evaluation]\nmetrics = ["recall(weight=price)@10"]\nsampled = []\n'
PLUGIN = """
from pathlib import Path
from eval_core.metrics import Discounted, RankingMetric

class Found(RankingMetric):
    name, bounds, higher_is_better = "found", (0.0, 1.0), True

    def credit(self):
        return Discounted(self.k, lambda position: position**0.0)

    def value(self, sums):
        return sums.earned / sums.gain * float((Path(__file__).parent / "scale").read_text()) / {divisor}
"""


def main_value(folder):
    return folder.sql("select value from headline where model = 'new'").item()


def test_values_are_reused_until_a_price_changes(folder):
    prices = pl.DataFrame({"item_id": tastes.events()["item_id"].unique().sort(), "price": 1})
    folder.write("items.csv", prices)
    tastes.write(folder, PRICED).run(DATE)
    assert gate(folder)["baseline_run_id"] == f"{DATE}.1"

    # The favourites, which no list holds, now count for next to nothing.
    folder.write(
        "items.csv", prices.with_columns(price=pl.when(pl.col("item_id") < 400).then(100).otherwise(1))
    )
    verdict = gate_lists(folder, lists().reverse(), baseline="new")
    [check] = verdict["checks"]
    assert (check["change"], verdict["baseline_run_id"]) == (0, f"{DATE}.2")
    assert check["baseline"] > 1.1 * main_value(folder)
    folder.run(DATE)
    assert main_value(folder) == pytest.approx(check["baseline"])


def test_a_price_in_the_log_counts_too(folder):
    def write_log(favourites_cost):
        price = pl.when(pl.col("item_id") < 400).then(10).otherwise(favourites_cost)
        folder.write("log.parquet", tastes.events().with_columns(price=price))

    tastes.write(folder, PRICED.replace('path = "items.csv"', 'attributes = ["price"]'))
    folder.configure(
        folder.config.read_text().replace('"logs/*.csv"', '"log*.parquet"\ncolumns = { value = "" }')
    )
    write_log(10)
    assert not folder.run(DATE).faults
    before = main_value(folder)
    later = (
        tastes.events()
        .tail(1)
        .with_columns(time=dt.date(2025, 4, 20), item_id=pl.lit(5000, pl.Int64), price=3)
    )
    folder.write("log-later.parquet", later)
    assert folder.run(DATE).unchanged
    write_log(1)
    assert gate(folder)["checks"][0]["candidate"] > 1.1 * before
    folder.run(DATE)
    assert main_value(folder) > 1.1 * before


def test_a_plugins_metric_follows_its_formula_and_whatever_that_reads(folder):
    folder.write("scale", ["1"])
    folder.write("found_metric.py", [PLUGIN.format(divisor=1)])
    tastes.write(folder, '[evaluation]\nmetrics = ["found@10", "recall@10"]\nsampled = []')
    folder.configure('plugins = ["found_metric"]\n' + folder.config.read_text()).run(DATE)
    recall = main_value(folder)
    assert folder.run(DATE).unchanged

    folder.write("found_metric.py", [PLUGIN.format(divisor="2.0")])
    folder.run(DATE)
    assert main_value(folder) == pytest.approx(recall / 2)
    folder.write("scale", ["0.5"])
    assert gate(folder)["checks"][0]["candidate"] == pytest.approx(recall / 4)
    folder.run(DATE)
    assert main_value(folder) == pytest.approx(recall / 4)


def test_the_gate_scores_once_where_stored_digests_are_too_shallow(folder):
    settings = (
        '[evaluation]\nmetrics = ["ndcg@10", "recall@20"]\nsampled = []\n[gate]\nguards = ["recall@20"]'
    )
    tastes.write(folder, settings)
    folder.write("old.parquet", lists().reverse())
    folder.run(DATE)
    verdict = gate(folder)
    assert (verdict["verdict"], run_ids(folder)) == ("pass", [f"{DATE}.1", f"{DATE}.2"])
    assert gate_lists(folder, lists().sort("item_id"))["verdict"] == "pass"
    assert len(run_ids(folder)) == 3


def test_a_guard_is_no_cause_for_a_revision_and_takes_any_spelling_of_a_category(folder):
    categories = ["Kitchen", "Kitchen", "kitchen", "Garden"] * 100
    folder.write("items.csv", pl.DataFrame({"item_id": range(400), "category": categories}))
    tastes.write(
        folder, '[items]\npath = "items.csv"\nsegments = ["category"]\n[evaluation]\nsampled = []\n'
    ).run(DATE)
    guards = '[gate]\nguards = ["recall@5", { metric = "ndcg@10", segment = "item.category=kitchen" }]'
    assert folder.configure(folder.config.read_text() + guards).run(DATE).unchanged
    nightly = "select value from metrics where (model, metric, segment) = ('new', 'ndcg@10', 'item.category=Kitchen')"
    assert gate(folder)["checks"][-1]["candidate"] == pytest.approx(folder.sql(nightly).item())


def test_a_scheduled_night_restates_earlier_dates_under_a_corrected_formula(folder):
    folder.write("scale", ["1"])
    tastes.write(folder, '[evaluation]\nmetrics = ["found@10"]\nsampled = []\n[schedule]\nrestate_days = 1')
    folder.configure('plugins = ["found_metric"]\n' + folder.config.read_text())
    values = []
    for divisor in ("1", "4.0"):
        folder.write("found_metric.py", [PLUGIN.format(divisor=divisor)])
        if not values:
            folder.run(tastes.EARLIER)
        run_nightly(read_configuration(folder.config), [None], scheduled_for=dt.datetime(2025, 4, 6, 3))
        values.append(folder.sql("select value from headline where model = 'new' order by date")["value"])
    assert len(values[0]) == 2
    assert values[1].to_list() == pytest.approx((values[0] / 4).to_list())


SCORER = """
import numpy as np
from shelf_weights import SHIFT

def score(users, items):
    shelves = np.array([(int(user[-1]) + SHIFT) % 10 for user in users])
    return 1.0 * (shelves[:, None] == np.array([int(item) // 40 for item in items]))
"""


def test_each_gate_of_a_process_scores_with_its_project_and_todays_weights(tmp_path):
    def project(name, shift):
        folder = tastes.write(
            Folder(tmp_path / name), f'[models.net]\nscorer = "shelf_net:score"\ntrained_until = {DATE}'
        )
        folder.write("shelf_net.py", [SCORER])
        folder.write("shelf_weights.py", [f"SHIFT = {shift}"])
        return folder, read_configuration(folder.config)

    def verdict(configuration):
        return run_gate(configuration, "net", "old", date=DATE, margin=0.2).verdict

    folder, first = project("first", 0)
    assert verdict(first) == "pass"
    held_by_the_program = sys.modules["shelf_weights"]
    folder.write("shelf_weights.py", ["SHIFT = 13"])
    assert verdict(first) == "fail"
    assert sys.modules["shelf_weights"] is held_by_the_program
    _, second = project("second", 5)
    assert verdict(second) == "fail"


def test_a_recipes_lists_follow_the_models_missing_ids(folder):
    folder.write("padded.py", ["def train(history):", "    return {'person-0001': ['NULL', '40']}"])
    counts = []
    for setting in ("", "missing_ids = []"):
        tastes.write(folder, f'[models.padded]\nrecipe = "padded:train"\n{setting}').run(DATE)
        rows = folder.sql("select name, count from data_quality where model = 'padded'").rows()
        counts.append(dict(rows).get("list_rows_without_id", 0))
    assert counts == [1, 0]
