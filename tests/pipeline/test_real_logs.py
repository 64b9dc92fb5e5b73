"""Public logs, from `init` to published tables."""

import gzip
from csv import DictReader

import duckdb
import pytest


def test_movietweetings_gives_the_reference_values(folder, public_data, monkeypatch):
    assert folder.command("init", public_data / "movietweetings/ratings.dat.gz").exit_code == 0
    folder.configure(folder.config.read_text().replace('"7d"', '"14d"').replace("# window", "window")).run(
        "2013-08-01"
    )
    monkeypatch.chdir("/")
    with duckdb.connect(folder.warehouse / "metrics.duckdb", read_only=True) as stock:
        counts = dict(stock.sql("select name, count from data_quality where model is null").fetchall())
        values = stock.sql(
            "select value from metrics where metric = 'ndcg@10' and segment = 'all' order by model, candidates"
        ).fetchall()
        uncommented = stock.sql("from duckdb_columns() where not internal and comment is null").fetchall()
    assert [counts[name] for name in ("users", "users_cold", "relevant_pairs", "catalogue_items")] == [
        3115,
        683,
        7888,
        9855,
    ]
    assert [round(value, 6) for (value,) in values] == [0.116788, 0.553953, 0.000569, 0.053960]
    assert uncommented == []


def test_online_retail_under_each_form_of_seen(folder, public_data):
    log = public_data / "online-retail/onlineretail.csv.gz"
    with gzip.open(log, "rt", encoding="utf-8") as file:
        rows = [row for row in DictReader(file) if row["CustomerID"]]
    pairs = {}
    for seen, since in {'"keep"': "2011-11-01", '{ within = "30d" }': "2011-10-02", '"exclude"': ""}.items():
        folder.configure(f'[log]\npath = "{log}"\n[evaluation]\nseen = {seen}').run("2011-11-01")
        for name, start, end in (("seen", since, "2011-11-01"), ("window", "2011-11-01", "2011-11-08")):
            pairs[name] = {
                (row["CustomerID"], row["StockCode"]) for row in rows if start <= row["InvoiceDate"] < end
            }
        assert (
            set(folder.sql("select user_id, item_id from relevance").rows())
            == pairs["window"] - pairs["seen"]
        )
    counts = dict(folder.sql("select name, count from data_quality where model is null").rows())
    assert (counts["rows_read"], counts["rows_without_user"], counts["events"]) == (541_909, 135_080, 406_829)
    assert folder.sql("select lift from headline where model = 'random'").item() == pytest.approx(
        -0.9, abs=0.1
    )
