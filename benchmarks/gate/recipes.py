"""Three real recipes. With `half_life`, in days, each favours recent events."""

import numpy as np
import polars as pl
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import ItemItemRecommender, normalize
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import svds
from threadpoolctl import threadpool_limits

from eval_core import Factors


def als(history: pl.LazyFrame, seed: int = 0, half_life: float | None = None) -> Factors:
    users, items, touched = _matrix(history, half_life)
    with threadpool_limits(1):
        model = AlternatingLeastSquares(16, 30, alpha=10, iterations=10, random_state=seed, num_threads=1)
        model.fit(touched, show_progress=False)
    return Factors(users, model.user_factors, items, model.item_factors)


def svd(history: pl.LazyFrame, seed: int = 0, half_life: float | None = None, rank: int = 16) -> Factors:
    users, items, touched = _matrix(history, half_life)
    with threadpool_limits(1):
        vectors = svds(touched, rank, tol=1e-2, random_state=seed)[2].T
    return Factors(users, touched @ vectors, items, vectors)


def knn(history: pl.LazyFrame, seed: int = 0, half_life: float | None = None) -> pl.DataFrame:
    """Return top-100 lists by cosine item-kNN. The seed picks the 95% of users that it learns from."""
    users, items, touched = _matrix(history, half_life)
    sample = touched[np.random.default_rng(seed).random(len(users)) < 0.95]
    model = ItemItemRecommender(50, num_threads=1)
    model.fit(normalize(sample.T).T.tocsr().astype(float), show_progress=False)
    scores = (touched @ model.similarity).tocoo()
    rows = pl.DataFrame({"user": scores.row, "item": scores.col, "score": scores.data})
    best = rows.group_by("user").agg(pl.col("item", "score").top_k_by("score", 100)).explode("item", "score")
    return pl.DataFrame([users.gather(best["user"]), items.gather(best["item"]), best["score"]])


def _matrix(history: pl.LazyFrame, half_life: float | None) -> tuple[pl.Series, pl.Series, csr_matrix]:
    age = (pl.col("time").max() - pl.col("time")).dt.total_hours() / 24
    weight = 0.5 ** (age / (half_life or np.inf))
    pairs = history.with_columns(weight=weight).group_by("user_id", "item_id").agg(pl.max("weight")).collect()
    users, items = (column.unique().sort() for column in pairs["user_id", "item_id"])
    rows, columns = (column.rank("dense").to_numpy() - 1 for column in pairs["user_id", "item_id"])
    return users, items, csr_matrix((pairs["weight"].to_numpy(), (rows, columns)), dtype=np.float32)
