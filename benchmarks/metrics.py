"""Each metric alone, beside NDCG, on 100,000 top-100 lists and a prepared split: python -m benchmarks.metrics"""

import timeit

import numpy as np
import polars as pl

from benchmarks.harness import print_table
from benchmarks.peers.workload import ITEMS, list_files
from eval_core import Split

METRICS = (
    *(
        "ndcg@10",
        "rbp",
        "f1@10",
        "r_precision",
        "mean_rank",
        "auc",
        "recall(weight=price)@10",
        "map(min_grade=2)",
    ),
    *(
        "coverage@10",
        "personalisation@10",
        "exposure(by=category)@10",
        "diversity(by=category)@10",
        "diversity(by=tags)@10",
    ),
)


def main() -> None:
    random, (recs, truth) = np.random.default_rng(0), map(pl.read_parquet, list_files(100_000, "ranks", 0))
    items = {
        "price": random.lognormal(size=ITEMS),
        "category": random.integers(0, 40, ITEMS),
        "tags": random.integers(0, 30, (ITEMS, 3)).tolist(),
    }
    split = Split(
        truth, catalogue=np.arange(ITEMS), items=pl.DataFrame({"item_id": np.arange(ITEMS), **items})
    )
    seconds = [
        min(timeit.repeat(lambda metric=name: split.evaluate(recs, [metric]).summary, number=1, repeat=3))
        for name in METRICS
    ]
    print_table(
        ["Metric", "Seconds", "Times NDCG's"],
        ([name, taken, taken / seconds[0]] for name, taken in zip(METRICS, seconds, strict=True)),
    )


if __name__ == "__main__":
    main()
