"""Full-catalogue ranking of factors and scoring functions, beside implicit, faiss and a bare product.

The peers' environment imports this module too, so each measurement imports its own library.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import WORKSPACE, Measurement, measure, print_table

USERS, ITEMS, HELD_OUT, SEEN = 20_000, 50_000, 5, 40
CORES = os.cpu_count() or 1
TOLERANCE = 1e-5  # the peers rank in float32

Arrays = dict[str, Any]


class Workload(NamedTuple):
    """`random`: Gaussian factors that know nothing of the held-out items, which flatters early stopping.
    `predictive`: the same item vectors, and users who lean towards their held-out items.
    `trained`: implicit's ALS on a simulated log with a long tail.
    """

    kind: str
    factors: int = 64
    items: int = ITEMS

    def path(self) -> Path:
        path = WORKSPACE / "factors" / f"{self.kind}-{self.items}-{self.factors}.npz"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            measure("benchmarks.factors:generate", path, *self, peer="factors", repeats=1)
        return path


def generate(path: str, kind: str, factors: int, items: int) -> Callable[[], None]:
    rng = np.random.default_rng(0)
    picks = _long_tailed_picks(rng, items) if kind == "trained" else rng.integers(0, items, (USERS, 99))
    # A user's first distinct picks, in random order: a few are held out and the rest are their history.
    chosen = rng.permuted([list(dict.fromkeys(row))[: HELD_OUT + SEEN] for row in picks.tolist()], axis=1)
    held_out, seen = chosen[:, :HELD_OUT], chosen[:, HELD_OUT:]
    if kind == "trained":
        model = _als(factors=factors, regularization=0.05, alpha=10, iterations=10, random_state=0)
        model.fit(_sparse(seen, items), show_progress=False)
        users, vectors = model.user_factors, model.item_factors
    else:
        users, vectors = (rng.standard_normal((rows, factors), dtype=np.float32) for rows in (USERS, items))
    if kind == "predictive":
        users += 4 / factors**0.5 * vectors[held_out].sum(axis=1)
    return partial(np.savez, path, users=users, items=vectors, held_out=held_out, seen=seen)


def _long_tailed_picks(rng: np.random.Generator, items: int, topics: int = 100, picks: int = 200) -> Any:
    """Item n is in topic n % topics. Users mostly pick from three topics, and by Zipf's law within one."""
    favourites = np.take_along_axis(
        rng.integers(0, topics, (USERS, 3)), rng.integers(0, 3, (USERS, picks)), axis=1
    )
    topic = np.where(
        rng.random(favourites.shape) < 0.8, favourites, rng.integers(0, topics, favourites.shape)
    )
    weight = 1 / np.arange(1, items // topics + 1)
    return rng.choice(len(weight), favourites.shape, p=weight / weight.sum()) * topics + topic


def _als(**settings: Any) -> Any:
    from implicit.cpu.als import AlternatingLeastSquares

    return AlternatingLeastSquares(**settings)


def _sparse(rows: Any, items: int) -> Any:
    from scipy.sparse import csr_matrix

    starts = np.arange(len(rows) + 1) * rows.shape[1]
    return csr_matrix((np.ones(rows.size, np.float32), np.sort(rows).ravel(), starts), (len(rows), items))


def _evaluation(data: Arrays, metric: str) -> Callable[[Any], float]:
    import polars as pl

    from eval_core import evaluate

    truth, seen = (
        pl.DataFrame({"user_id": np.arange(USERS).repeat(rows.shape[1]), "item_id": rows.ravel()})
        for rows in (data["held_out"], data["seen"])
    )
    catalogue = np.arange(len(data["items"]))
    return lambda model: evaluate(model, truth, metrics=[metric], seen=seen, catalogue=catalogue)[metric]


def nightrank(path: str, metric: str, warm_up: bool = True) -> Callable[[], float]:
    from eval_core import Factors

    data = dict(np.load(path))
    score, users, items = _evaluation(data, metric), data["users"], data["items"]

    def call() -> float:
        return score(Factors(np.arange(len(users)), users, np.arange(len(items)), items))

    if warm_up:
        call()
    return call


def scoring_function(path: str) -> Callable[[], list[float]]:
    data = dict(np.load(path))
    score = _evaluation(data, "ndcg@10")

    def call() -> list[float]:
        asked = []

        def function(users: Any, items: Any) -> Any:
            asked.append(len(users) * len(items))
            return data["users"][users] @ data["items"][items].T

        return [score(function), sum(asked) / (USERS * len(data["items"]))]

    return call


def bare_product(path: str) -> Callable[[], float]:
    """Every score, thrown away: the best of several tile shapes, with a BLAS thread per core."""
    data = dict(np.load(path))

    def multiply(users: Any, rows: int, columns: int) -> None:
        room = np.empty((rows, columns), np.float32)
        for items in np.split(data["items"], len(data["items"]) // columns):
            for block in np.split(users, range(rows, len(users), rows)):
                np.matmul(block, items.T, out=room[: len(block)])

    def product(rows: int, columns: int) -> float:
        start = time.perf_counter()
        with ThreadPoolExecutor(CORES) as pool:
            list(
                pool.map(partial(multiply, rows=rows, columns=columns), np.array_split(data["users"], CORES))
            )
        return time.perf_counter() - start

    best = min([(256, 1000), (512, 1000), (1024, 2000)], key=lambda shape: product(*shape))
    return partial(product, *best)


def implicit(path: str, k: int) -> Callable[[], float]:
    from implicit.evaluation import ranking_metrics_at_k

    data, model = dict(np.load(path)), _als()
    model.user_factors, model.item_factors = data["users"], data["items"]
    seen, held_out = (_sparse(data[name], len(data["items"])) for name in ("seen", "held_out"))
    return lambda: ranking_metrics_at_k(model, seen, held_out, k, False, num_threads=0)["ndcg"]


def faiss(path: str, k: int, graded: bool = False) -> Callable[[], float | None]:
    """The search alone; or if `graded`, a deeper one that leaves out seen items and gives NDCG."""
    from faiss import IndexFlatIP

    data = dict(np.load(path))
    index = IndexFlatIP(data["items"].shape[1])
    index.add(data["items"])

    def search() -> None:
        index.search(data["users"], k)

    def ndcg() -> float:
        found = index.search(data["users"], k + SEEN)[1][:, :, None]
        position = (found != data["seen"][:, None]).all(axis=2).cumsum(axis=1)
        hits = position[(found == data["held_out"][:, None]).any(axis=2) & (position <= k)]
        ideal = (1 / np.log2(np.arange(min(k, HELD_OUT)) + 2)).sum()
        return float((1 / np.log2(hits + 1)).sum() / ideal / USERS)

    return ndcg if graded else search


def _measure(name: str, workload: Workload, *arguments: Any, **options: Any) -> Measurement:
    return measure(f"benchmarks.factors:{name}", workload.path(), *arguments, **options)


def _best_threads(peer: str, workload: Workload, k: int) -> Measurement:
    settings = [{"OPENBLAS_NUM_THREADS": str(threads)} for threads in {1, CORES}]
    runs = [_measure(peer, workload, k, peer="factors", variables=each, repeats=2) for each in settings]
    return min(runs, key=lambda run: run.seconds)


def _check(tool: str, theirs: float, ours: float) -> None:
    if abs(theirs - ours) > TOLERANCE:
        sys.exit(f"{tool} gives NDCG {theirs}, and nightrank's factors {ours}.")


def beside_peers(workload: Workload, k: int) -> list[Any]:
    ours = _measure("nightrank", workload, f"ndcg@{k}")
    by_implicit, by_faiss = (_best_threads(peer, workload, k) for peer in ("implicit", "faiss"))
    _check("implicit", by_implicit.values, ours.values)
    _check("faiss", _measure("faiss", workload, k, True, peer="factors", repeats=1).values, ours.values)
    peers = [by_implicit.seconds, by_faiss.seconds]
    return [k, ours.values, ours.seconds, *peers, min(peers) / ours.seconds, ours.peak_gb]


def every_place(workload: Workload) -> list[Any]:
    ours = _measure("nightrank", workload, "ndcg")
    bare = _measure("bare_product", workload, variables={"OPENBLAS_NUM_THREADS": "1"})
    return [ours.seconds, bare.seconds, ours.seconds / bare.seconds]


def first_call(workload: Workload) -> list[Any]:
    with tempfile.TemporaryDirectory() as cache:
        call = partial(_measure, "nightrank", workload, "ndcg@100", variables={"NUMBA_CACHE_DIR": cache})
        return [call(False, repeats=1).seconds, call(False, repeats=1).seconds, call().seconds]


def memory(workload: Workload) -> list[Any]:
    ours = _measure("nightrank", workload, "ndcg", False, repeats=1)
    factors_gb = (USERS + workload.items) * workload.factors * 4 / 1e9
    return [f"{workload.items:,}", ours.seconds, ours.peak_gb, ours.peak_gb - factors_gb]


def pairs_asked(workload: Workload) -> list[Any]:
    function = _measure("scoring_function", workload, repeats=2)
    ndcg, share = function.values
    _check("The function", ndcg, _measure("nightrank", workload, "ndcg@10", repeats=1).values)
    return [ndcg, function.seconds, f"{share:.1%}"]


_KINDS = [Workload(kind) for kind in ("random", "predictive", "trained")]
_WIDTHS = [Workload("predictive", factors) for factors in (16, 256)]
_PEERS = ["k", "NDCG@k", "nightrank s", "implicit s", "faiss s", "Times faster", "Peak GB"]
PARTS: dict[str, tuple[Callable[[Workload], list[Any]], list[Workload], list[str]]] = {
    "top100": (partial(beside_peers, k=100), _KINDS + _WIDTHS, _PEERS),
    "top10": (partial(beside_peers, k=10), [Workload("trained")], _PEERS),
    "exact": (every_place, _KINDS + _WIDTHS, ["Every place s", "Bare product s", "Times the product"]),
    "first": (first_call, [Workload("predictive")], ["First ever s", "First, cached s", "Later s"]),
    "memory": (memory, [Workload("random", items=10**6)], ["Items", "Seconds", "Peak GB", "Less factors"]),
    "function": (pairs_asked, _KINDS, ["NDCG@10", "Seconds", "Pairs asked"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--kinds", nargs="+", choices=[each.kind for each in _KINDS], help=Workload.__doc__)
    parser.add_argument("--factors", nargs="+", type=int, choices=[16, 64, 256])
    options = parser.parse_args()
    print(f"{USERS:,} users × {ITEMS:,} items; {HELD_OUT} relevant and {SEEN} seen each; {CORES} cores.\n")
    for part in options.parts:
        row, workloads, header = PARTS[part]
        rows = [
            [each.kind, each.factors, *row(each)]
            for each in workloads
            if each.kind in (options.kinds or [each.kind])
            and each.factors in (options.factors or [each.factors])
        ]
        print_table(["Data", "Factors", *header], rows)


if __name__ == "__main__":
    main()
