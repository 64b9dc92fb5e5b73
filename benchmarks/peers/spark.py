"""Spark's RankingMetrics, in local mode: a row per user, with the list and the relevant items."""

import os
import sys
from functools import cache

import polars as pl
from pyspark import SparkContext
from pyspark.mllib.evaluation import RankingMetrics
from pyspark.sql import SparkSession

from benchmarks.peers import MEAN, Reported

FRAMES = "polars"


def per_user(recs: pl.DataFrame, truth: pl.DataFrame, k: int) -> list[Reported]:
    """Spark reports means alone. A user without a list is given an empty one."""
    lists = recs.sort("score", descending=True, maintain_order=True).group_by("user_id").agg(list="item_id")
    labels = truth.sort("grade", descending=True).group_by("user_id").agg("item_id", pl.col("grade") * 1.0)
    users = labels.join(lists, "user_id", "left").with_columns(pl.col("list").fill_null([]))
    binary = RankingMetrics(_context().parallelize(users.select("list", "item_id").rows()))
    # PySpark accepts relevance values, but they change nothing.
    graded = RankingMetrics(_context().parallelize(users.select("list", "item_id", "grade").rows()))
    values = [
        ("ndcgAt(k)", f"ndcg(gain=binary)@{k}", binary.ndcgAt(k)),
        ("ndcgAt(k), with relevance values", f"ndcg(gain=binary)@{k}", graded.ndcgAt(k)),
        ("meanAveragePrecisionAt(k)", f"map(over=min)@{k}", binary.meanAveragePrecisionAt(k)),
        ("meanAveragePrecision", "map", binary.meanAveragePrecision),
        ("precisionAt(k)", f"precision@{k}", binary.precisionAt(k)),
        ("recallAt(k)", f"recall@{k}", binary.recallAt(k)),
    ]
    return [Reported(call, name, {MEAN: value}) for call, name, value in values]


@cache
def _context() -> SparkContext:
    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost", PYSPARK_PYTHON=sys.executable
    )
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate().sparkContext
