"""trec_eval, through pytrec_eval: dictionaries of scores and of whole grades."""

from statistics import fmean
from typing import Any

import polars as pl
from pytrec_eval import RelevanceEvaluator

from benchmarks.peers import Reported
from benchmarks.peers.dicts import nested

FRAMES = "polars"
_TIMED = {"ndcg_cut": "ndcg", "map_cut": "map", "P": "precision", "recall": "recall"}


def means(recs: Any, truth: Any, cutoffs: list[int]) -> dict[str, float]:
    names = {f"{measure}_{k}": f"{name}@{k}" for measure, name in _TIMED.items() for k in cutoffs}
    users = _evaluate(pl.DataFrame(recs), pl.DataFrame(truth), [*names, "recip_rank"]).values()
    found = {name: fmean(user[measure] for user in users) for measure, name in names.items()}
    # recip_rank takes no cutoff, but its value tells where the first hit is.
    reciprocals = [user["recip_rank"] for user in users]
    return found | {f"mrr@{k}": fmean(r if r >= 1 / k else 0 for r in reciprocals) for k in cutoffs}


def per_user(recs: pl.DataFrame, truth: pl.DataFrame, k: int) -> list[Reported]:
    names = {f"{measure}_{k}": f"{name}@{k}" for measure, name in {**_TIMED, "success": "hit_rate"}.items()}
    names |= {
        "ndcg": "ndcg",
        "map": "map",
        "recip_rank": "mrr",
        "set_recall": "recall",
        "Rprec": "r_precision",
    }
    found = _evaluate(recs, truth, list(names))
    return [
        Reported(measure, name, {user: values[measure] for user, values in found.items()})
        for measure, name in names.items()
    ]


def _evaluate(recs: pl.DataFrame, truth: pl.DataFrame, measures: list[str]) -> dict[str, dict[str, float]]:
    score = pl.col("score") if "score" in recs else -pl.col("rank").cast(pl.Float64)
    return RelevanceEvaluator(nested(truth, "grade"), measures).evaluate(nested(recs, score))
