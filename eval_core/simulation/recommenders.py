"""Three small recommenders, for the demo. Each learns from a users × items matrix of who touched what."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import svds

from eval_core.common.arrays import Bools, Ints, Numbers

Matrix = NDArray[np.float32]


def item_knn(touched: Bools, neighbours: int = 20) -> Matrix:
    """Score each item by its summed cosine similarity to the items that the user touched."""
    history = sparse.csr_array(touched, dtype=np.float32)
    together = history.T @ touched.astype(np.float32)
    norm = np.sqrt(np.maximum(together.diagonal(), 1))
    similarity = together / norm / norm[:, None]
    np.fill_diagonal(similarity, 0)
    similarity *= similarity >= np.partition(similarity, -neighbours, axis=1)[:, [-neighbours]]
    scores: Matrix = history @ similarity
    return scores


def pure_svd(touched: Bools, rank: int = 40) -> tuple[Matrix, Matrix]:
    """Return user and item factors from the truncated singular value decomposition."""
    history = sparse.csr_array(touched, dtype=np.float32)
    items = svds(history, rank, v0=np.ones(min(touched.shape), dtype=np.float32), tol=1e-3)[2].T
    return history @ items, items


def als(
    touched: Bools, rank: int = 15, confidence: float = 12, penalty: float = 30, sweeps: int = 4
) -> tuple[Matrix, Matrix]:
    """Return user and item factors from alternating least squares for implicit feedback."""
    history = sparse.csr_array(touched, dtype=np.float32)

    def solve(rows: sparse.sparray, other: Matrix) -> Matrix:
        outer = (other[:, :, None] * other[:, None, :]).reshape(len(other), -1)
        gram = other.T @ other + penalty * np.eye(rank) + confidence * (rows @ outer).reshape(-1, rank, rank)
        targets = (1 + confidence) * (rows @ other)
        return np.linalg.solve(gram, targets[:, :, None])[:, :, 0].astype(np.float32)

    users, items = pure_svd(touched, rank)
    for _ in range(sweeps):
        items = solve(history.T, users)
        users = solve(history, items)
    return users, items


def top_unseen(scores: Numbers, touched: Bools, k: int) -> Ints:
    """Return each user's k best items that they have not touched, best first."""
    cost = np.where(touched, np.inf, -scores)
    best = np.argpartition(cost, k, axis=1)[:, :k]
    return np.take_along_axis(best, np.argsort(np.take_along_axis(cost, best, axis=1), axis=1), axis=1)
