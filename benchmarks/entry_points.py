"""The Python entry points on a simulated project's files, and their floors, for benchmarks/interfaces.py."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.projects import QUALITIES
from eval_core import Factors, compare, estimate_reward, evaluate

FACTORS, SLOTS = 32, 10
FUNCTION_USERS = 5_000  # A function is asked for most pairs, so it gets at most this many users.

Calls = tuple[Callable[[], object], Callable[[], object]]  # ours, and the floor


def call(name: str, folder: str, is_floor: bool) -> Callable[[], None]:
    chosen = globals()[name](Path(folder), pl.read_parquet(Path(folder) / "truth.parquet"))[is_floor]

    def timed() -> None:
        chosen()

    timed()
    return timed


def lists(folder: Path, truth: pl.DataFrame) -> Calls:
    recs = pl.read_parquet(folder / "recs" / "good")
    return partial(evaluate, recs, truth), partial(_hash_once, recs, truth)


def three_models(folder: Path, truth: pl.DataFrame) -> Calls:
    models = {name: pl.read_parquet(folder / "recs" / name) for name in QUALITIES}
    history = pl.read_parquet(folder / "history.parquet")
    ours = partial(compare, models, truth, seen=history, baselines=True, sampled=["uniform:100"])
    return ours, partial(_hash_once, *models.values(), truth, history)


def factors(folder: Path, truth: pl.DataFrame) -> Calls:
    model = _predictive_factors(truth)
    return partial(evaluate, model, truth), partial(_bare_product, model)


def function(folder: Path, truth: pl.DataFrame) -> Calls:
    truth = truth.join(truth.select("user_id").unique().sort("user_id").head(FUNCTION_USERS), "user_id")
    model = _predictive_factors(truth)
    user_row, item_row = (
        {id_: row for row, id_ in enumerate(ids)} for ids in (model.user_ids, model.item_ids)
    )

    def score(users: np.ndarray, items: np.ndarray) -> np.ndarray:
        vectors = model.user_factors[[user_row[user] for user in users.tolist()]]
        return vectors @ model.item_factors[[item_row[item] for item in items.tolist()]].T

    return partial(evaluate, score, truth, catalogue=model.item_ids), partial(_bare_product, model)


def reward(folder: Path, truth: pl.DataFrame) -> Calls:
    recs = pl.read_parquet(folder / "recs" / "good")
    shown = (
        pl.read_parquet(folder / "recs" / "fair").filter(pl.col("rank") <= SLOTS).rename({"rank": "position"})
    )
    shown = shown.join(truth.select("user_id", "item_id", reward=1), ["user_id", "item_id"], "left")
    shown = shown.with_columns(pl.col("reward").fill_null(0), request_id="user_id")
    return partial(estimate_reward, recs, shown), partial(_hash_once, recs, shown)


def _predictive_factors(truth: pl.DataFrame) -> Factors:
    """Each user's vector leans towards one of their relevant items, so that most have a hit."""
    random, items = np.random.default_rng(0), truth["item_id"].unique().sort()
    liked = truth.group_by("user_id").agg(pl.col("item_id").max()).sort("user_id")
    vectors = random.standard_normal((len(items), FACTORS), dtype=np.float32)
    noise = random.standard_normal((len(liked), FACTORS), dtype=np.float32)
    return Factors(liked["user_id"], vectors[items.search_sorted(liked["item_id"])] + noise, items, vectors)


def _hash_once(*frames: pl.DataFrame) -> None:
    for frame in frames:
        frame.hash_rows()


def _bare_product(model: Factors) -> None:
    scores = np.empty((256, len(model.item_factors)), dtype=np.float32)
    for first in range(0, len(model.user_factors), len(scores)):
        users = model.user_factors[first : first + len(scores)]
        np.matmul(users, model.item_factors.T, out=scores[: len(users)])
