"""RePlay: scores and binary relevance. It is fastest on polars frames."""

from typing import Any

import polars as pl
from replay.metrics import MAP, MRR, NDCG, HitRate, OfflineMetrics, PerUser, Precision, Recall

from benchmarks.peers import Reported

FRAMES = "polars"
_COLUMNS = {"query_column": "user_id", "rating_column": "score"}
_TIMED = {
    NDCG: "ndcg(gain=binary)",
    MAP: "map(over=min)",
    MRR: "mrr",
    Precision: "precision",
    Recall: "recall",
}


def means(recs: Any, truth: Any, cutoffs: list[int]) -> dict[str, float]:
    recs, truth = pl.DataFrame(recs), pl.DataFrame(truth)
    if "score" not in recs:
        recs = recs.with_columns(score=-pl.col("rank"))
    found = OfflineMetrics([metric(cutoffs) for metric in _TIMED], **_COLUMNS)(recs, truth)
    return {
        f"{name}@{k}": found[f"{metric.__name__}@{k}"] for metric, name in _TIMED.items() for k in cutoffs
    }


def per_user(recs: pl.DataFrame, truth: pl.DataFrame, k: int) -> list[Reported]:
    reported = []
    for metric, name in {**_TIMED, HitRate: "hit_rate"}.items():
        (values,) = metric(k, mode=PerUser(), **_COLUMNS)(recs, truth).values()
        reported.append(Reported(f"{metric.__name__}(k)", f"{name}@{k}", values))
    return reported
