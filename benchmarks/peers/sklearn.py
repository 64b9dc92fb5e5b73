"""scikit-learn: dense matrices of grades and scores, with a column for every item."""

import polars as pl
from sklearn.metrics import dcg_score, ndcg_score

from benchmarks.peers import Reported

FRAMES = "polars"


def per_user(recs: pl.DataFrame, truth: pl.DataFrame, k: int) -> list[Reported]:
    """Every user must have a score for every item."""
    rows = recs.join(truth, ["user_id", "item_id"], "left").with_columns(pl.col("grade").fill_null(0))
    users = rows.group_by("user_id").agg("grade", "score").rows()
    calls = [
        ("ndcg_score(k=k)", f"ndcg@{k}", ndcg_score, k),
        ("ndcg_score()", "ndcg", ndcg_score, None),
        ("dcg_score(k=k)", f"dcg@{k}", dcg_score, k),
        ("dcg_score()", "dcg", dcg_score, None),
    ]
    return [
        Reported(call, name, {user: metric([grades], [scores], k=cutoff) for user, grades, scores in users})
        for call, name, metric, cutoff in calls
    ]
