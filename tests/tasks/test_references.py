"""Published reference values on public logs, through `nightrank run`."""

import datetime as dt
import gzip
from functools import cache

import polars as pl
import pytest
from scipy.stats import t


def published(folder, date, metrics):
    assert folder.command("run", "--date", date, "--no-prefect").exit_code == 0
    rows = folder.sql("from metrics where model = 'mine' and segment = 'all' and candidates = 'full'")
    return [rows.filter(metric=metric).row(0, named=True) for metric in metrics]


@pytest.mark.parametrize(
    ("average", "expected"), [("user", [0.195012, 0.073397]), ("request", [0.139486, 0.053344])]
)
def test_next_item_on_movietweetings(folder, public_data, average, expected):
    log = public_data / "movietweetings/ratings.dat.gz"
    ratings = pl.DataFrame(
        [line.split("::") for line in gzip.decompress(log.read_bytes()).decode().split()], orient="row"
    )
    cutoff = dt.datetime(2013, 8, 1, tzinfo=dt.UTC).timestamp()
    recent = ratings.filter(pl.nth(3).cast(int).is_between(cutoff - 28 * 86_400, cutoff, closed="left"))
    best = recent.group_by(item_id=pl.nth(1)).len().sort("len", "item_id", descending=[True, False]).head(100)
    folder.write("mine.parquet", best.select("item_id").with_row_index("rank", 1))
    folder.configure(
        f'[log]\npath = "{log}"\ncolumns = {{ user = 1, item = 2, value = 3, time = 4 }}\n'
        f'[evaluation]\ntask = "next_item"\nrequests = "all"\nwindow = "14d"\naverage = "{average}"\n'
        '[models.mine]\npath = "mine.parquet"\ntrained_until = 2013-08-01'
    )
    rows = published(folder, "2013-08-01", ["hit_rate@10", "mrr@10"])
    assert [round(row["value"], 6) for row in rows] == expected
    assert (rows[0]["users"], rows[0]["requests"]) == (2617, 7205)


@cache
def bought_together(log):
    lines = (
        pl.read_csv(log, infer_schema=False).drop_nulls("CustomerID").filter(pl.col("Quantity").cast(int) > 0)
    )
    earlier = (
        lines.filter(pl.col("InvoiceDate") < "2011-11-01").select("InvoiceNo", item_id="StockCode").unique()
    )
    pairs = (
        earlier.rename({"item_id": "seed_item_id"})
        .join(earlier, "InvoiceNo")
        .filter(pl.col("seed_item_id") != pl.col("item_id"))
    )
    ranked = (
        pairs.group_by("seed_item_id", "item_id")
        .len()
        .sort("len", "item_id", descending=[True, False])
        .drop("len")
    )
    best = ranked.group_by("seed_item_id").head(10)
    return best.with_columns(rank=pl.int_range(1, pl.len() + 1).over("seed_item_id"))


@pytest.mark.xdist_group("bought together")
@pytest.mark.parametrize(
    ("average", "expected"), [("user", [0.154360, 0.207452]), ("request", [0.203324, 0.241943])]
)
def test_related_items_on_online_retail(folder, public_data, average, expected):
    log = public_data / "online-retail/onlineretail.csv.gz"
    folder.write("mine.parquet", bought_together(log))
    folder.configure(
        f'[log]\npath = "{log}"\ncolumns = {{ session = "InvoiceNo" }}\nwhere = "Quantity > 0"\n'
        f'[evaluation]\ntask = "related_items"\naverage = "{average}"\nsampled = []\n'
        '[models.mine]\npath = "mine.parquet"\ntrained_until = 2011-11-01'
    )
    rows = published(folder, "2011-11-01", ["precision@10", "ndcg@10"])
    assert [round(row["value"], 6) for row in rows] == expected
    assert (rows[0]["users"], rows[0]["requests"]) == (442, 12_486)
    counts = dict(folder.sql("select name, count from data_quality where model is null").rows())
    assert counts["baskets"] - counts["baskets_of_one"] == 503
    if average == "request":
        assert round((rows[0]["ci_high"] - rows[0]["value"]) / t.ppf(0.975, 441), 6) == 0.009100


def test_the_otto_sample_runs_as_sessions(folder, public_data):
    assert folder.command("init", public_data / "otto-sample/train.jsonl").exit_code == 0
    folder.configure(folder.config.read_text().replace('# task = "next_item"', 'task = "next_item"'))
    assert not folder.run("2022-08-15").faults
    rows = folder.sql("select model, users, task from headline join runs using (run_id)")
    assert set(rows["model"]) == {"popular", "follows", "random"}
    assert rows["users"][0] > 1
    assert rows["task"][0] == "next_item"
