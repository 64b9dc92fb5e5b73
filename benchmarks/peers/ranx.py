"""ranx, as its guide shows it: Qrels and Run objects, made from dictionaries."""

from typing import Any

import polars as pl
from ranx import Qrels, Run, evaluate

from benchmarks.peers import TIMED_METRICS, Reported
from benchmarks.peers.dicts import nested

FRAMES = "polars"


def means(recs: Any, truth: Any, cutoffs: list[int]) -> dict[str, float]:
    metrics = [f"{metric}@{k}" for k in cutoffs for metric in TIMED_METRICS]
    return evaluate(*_objects(pl.DataFrame(recs), pl.DataFrame(truth)), metrics, save_results_in_run=False)


def per_user(recs: pl.DataFrame, truth: pl.DataFrame, k: int) -> list[Reported]:
    names = {name: name for name in (*TIMED_METRICS, "dcg", "hit_rate")}
    names |= {"ndcg_burges": "ndcg(gain=exp)", "dcg_burges": "dcg(gain=exp)", "hits": "cg(gain=binary)"}
    names = {f"{call}@{k}": f"{name}@{k}" for call, name in (names | {"f1": "f1"}).items()}
    names["r-precision"] = "r_precision"
    qrels, run = _objects(recs, truth)
    evaluate(qrels, run, list(names), make_comparable=True)
    binary, other = _objects(recs, truth.with_columns(pl.col("grade").sign()))
    evaluate(binary, other, "rbp.8", make_comparable=True)
    rbp = Reported("rbp.8", "rbp(p=0.8)", other.scores["rbp.8"])
    return [*(Reported(call, name, run.scores[call]) for call, name in names.items()), rbp]


def _objects(recs: pl.DataFrame, truth: pl.DataFrame) -> tuple[Qrels, Run]:
    score = pl.col("score") if "score" in recs else -pl.col("rank")
    return Qrels(nested(truth, "grade")), Run(nested(recs, score))
