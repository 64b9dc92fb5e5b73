"""RecTools: pandas frames with ranks, and binary relevance."""

import pandas as pd
from rectools.metrics import MAP, MRR, NDCG, HitRate, Precision, Recall, calc_metrics

from benchmarks.peers import Reported

FRAMES = "pandas"


def means(recs: pd.DataFrame, truth: pd.DataFrame, cutoffs: list[int]) -> dict[str, float]:
    metrics = {}
    for k in cutoffs:
        metrics |= {
            f"ndcg(gain=binary)@{k}": NDCG(k, divide_by_achievable=True),
            f"map@{k}": MAP(k),
            f"mrr@{k}": MRR(k),
            f"precision@{k}": Precision(k),
            f"recall@{k}": Recall(k),
        }
    return calc_metrics(metrics, _ranked(recs), truth)


def per_user(recs: pd.DataFrame, truth: pd.DataFrame, k: int) -> list[Reported]:
    metrics = [
        ("NDCG(k)", "ndcg(gain=binary,ideal=k)", NDCG(k)),
        ("NDCG(k, divide_by_achievable=True)", "ndcg(gain=binary)", NDCG(k, divide_by_achievable=True)),
        ("MAP(k)", "map", MAP(k)),
        ("MRR(k)", "mrr", MRR(k)),
        ("Precision(k)", "precision", Precision(k)),
        ("Precision(k, r_precision=True)", "recall(over=min)", Precision(k, r_precision=True)),
        ("Recall(k)", "recall", Recall(k)),
        ("HitRate(k)", "hit_rate", HitRate(k)),
    ]
    return [
        Reported(call, f"{name}@{k}", metric.calc_per_user(_ranked(recs), truth).to_dict())
        for call, name, metric in metrics
    ]


def _ranked(recs: pd.DataFrame) -> pd.DataFrame:
    if "rank" in recs:
        return recs
    ranks = recs.groupby("user_id", sort=False)["score"].rank(method="first", ascending=False)
    return recs.assign(rank=ranks.astype(int))
