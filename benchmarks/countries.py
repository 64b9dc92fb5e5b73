"""Eligibility by country on Online Retail, beside irspack: python -m benchmarks.countries

A country may be shown the items that it bought before the cutoff. The model is a truncated SVD of the history.
"""

import datetime as dt
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

from benchmarks.harness import WORKSPACE, measure, print_table
from eval_core import Factors, evaluate

CUTOFF, K = dt.datetime(2011, 11, 1), 10  # noqa: DTZ001  The log's times have no zone.
IN_IRSPACK = {"ndcg@10": "ndcg", "recall@10": "recall", "precision@10": "precision", "hit_rate@10": "hit"}


@dataclass(frozen=True)
class Case:
    history: pl.DataFrame
    truth: pl.DataFrame  # of the users who have a history
    users: pl.DataFrame
    stock: pl.DataFrame
    factors: Factors

    @classmethod
    def read(cls, data: Path) -> "Case":
        lines = pl.read_csv(data / "online-retail/onlineretail.csv.gz", infer_schema=False)
        log = lines.filter(pl.col("CustomerID").is_not_null(), pl.col("Quantity").cast(int) > 0).select(
            user_id="CustomerID",
            item_id="StockCode",
            time=pl.col("InvoiceDate").str.to_datetime(),
            country="Country",
        )
        earlier = log.filter(pl.col("time") < CUTOFF)
        users = earlier.group_by("user_id").agg(pl.min("country")).sort("user_id")
        history = earlier["user_id", "item_id"].unique()
        truth = (
            log.filter(pl.col("time") >= CUTOFF)["user_id", "item_id"].unique().join(users, "user_id", "semi")
        )
        items = history["item_id"].unique().sort()
        matrix = csr_array(_matrix(history, users["user_id"], items), dtype=float)
        left, sizes, right = svds(matrix, k=8, v0=np.ones(min(matrix.shape)))
        factors = Factors(users["user_id"], left * sizes, items, right.T)
        return cls(history, truth, users, earlier["item_id", "country"].unique(), factors)

    def values(self) -> dict[str, float]:
        result = evaluate(
            self.factors,
            self.truth,
            list(IN_IRSPACK),
            seen=self.history,
            eligibility=self.stock,
            users=self.users,
        )
        return {metric: result[metric] for metric in IN_IRSPACK}


def _matrix(pairs: pl.DataFrame, users: pl.Series, items: pl.Series) -> np.ndarray:
    known = pairs.filter(pl.col("item_id").is_in(items.implode()))
    matrix = np.zeros((len(users), len(items)), dtype=bool)
    matrix[users.search_sorted(known["user_id"]), items.search_sorted(known["item_id"])] = True
    return matrix


def main() -> None:
    case = Case.read(Path(os.environ["NIGHTRANK_TEST_DATA"]))
    factors = case.factors
    is_seen, is_allowed, is_relevant = (
        _matrix(pairs, factors.user_ids, factors.item_ids)
        for pairs in (case.history, case.users.join(case.stock, "country"), case.truth)
    )
    # irspack leaves the truth as it is given, so what could not be shown is taken out here.
    is_relevant &= is_allowed & ~is_seen
    scored = is_relevant.any(axis=1)
    WORKSPACE.mkdir(exist_ok=True)
    np.savez(
        path := WORKSPACE / "countries.npz",
        is_seen=is_seen[scored],
        is_allowed=is_allowed[scored],
        is_relevant=is_relevant[scored],
        user_factors=factors.user_factors[scored],
        item_factors=factors.item_factors,
    )
    theirs = measure(
        "benchmarks.peers.irspack:per_user_recommendable", path, K, peer="irspack", repeats=1
    ).values
    rows = (
        [
            metric,
            repr(value),
            repr(theirs[IN_IRSPACK[metric]]),
            f"{abs(value - theirs[IN_IRSPACK[metric]]):.0e}",
        ]
        for metric, value in case.values().items()
    )
    print_table([f"{scored.sum():,} users", "nightrank", "irspack", "Difference"], rows)


if __name__ == "__main__":
    main()
