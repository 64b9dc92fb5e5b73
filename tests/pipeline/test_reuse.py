"""Stored values stand for new ones only while all that they depend on is the same."""

import polars as pl
import pytest

from tests.support import tastes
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
        folder.config.read_text().replace('"logs/*.csv"', '"log.parquet"\ncolumns = { value = "" }')
    )
    write_log(10)
    assert not folder.run(DATE).faults
    before = main_value(folder)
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
