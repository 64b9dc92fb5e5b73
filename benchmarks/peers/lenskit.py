"""LensKit: a collection of item lists for each side."""

import pandas as pd
from lenskit.data import ItemListCollection
from lenskit.metrics import DCG, NDCG, Hit, Precision, Recall, RecipRank, RunAnalysis
from lenskit.metrics.ranking import AveragePrecision, LogRankWeight

from benchmarks.peers import Reported

FRAMES = "pandas"


def means(recs: pd.DataFrame, truth: pd.DataFrame, cutoffs: list[int]) -> dict[str, float]:
    metrics = {}
    for k in cutoffs:
        metrics |= {
            f"ndcg(gain=binary,discount=max)@{k}": NDCG(k),
            f"map(over=min)@{k}": AveragePrecision(k),
            f"mrr@{k}": RecipRank(k),
            f"precision@{k}": Precision(k),
            f"recall(over=min)@{k}": Recall(k),
        }
    return _measure(recs, truth, metrics).mean().to_dict()


def per_user(recs: pd.DataFrame, truth: pd.DataFrame, k: int) -> list[Reported]:
    usual = LogRankWeight(offset=1)
    metrics = [
        ("NDCG(k)", "ndcg(gain=binary,discount=max)", NDCG(k)),
        ('NDCG(k, gain="grade")', "ndcg(discount=max)", NDCG(k, gain="grade")),
        (
            'NDCG(k, gain="grade", weight=LogRankWeight(offset=1))',
            "ndcg",
            NDCG(k, gain="grade", weight=usual),
        ),
        ("DCG(k)", "dcg(gain=binary,discount=max)", DCG(k)),
        ("AveragePrecision(k)", "map(over=min)", AveragePrecision(k)),
        ("RecipRank(k)", "mrr", RecipRank(k)),
        ("Precision(k)", "precision", Precision(k)),
        ("Recall(k)", "recall(over=min)", Recall(k)),
        ("Hit(k)", "hit_rate", Hit(k)),
    ]
    found = _measure(recs, truth, {call: metric for call, _, metric in metrics})
    return [Reported(call, f"{name}@{k}", found[call].to_dict()) for call, name, _ in metrics]


def _measure(recs: pd.DataFrame, truth: pd.DataFrame, metrics: dict[str, object]) -> pd.DataFrame:
    if "rank" not in recs:
        recs = recs.sort_values("score", ascending=False, kind="stable")
        recs["rank"] = recs.groupby("user_id").cumcount() + 1
    analysis = RunAnalysis()
    for label, metric in metrics.items():
        analysis.add_metric(metric, label)
    lists, tests = ItemListCollection.from_df(recs, "user_id"), ItemListCollection.from_df(truth, "user_id")
    return analysis.measure(lists, tests).list_metrics()
