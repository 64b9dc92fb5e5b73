"""Adapters for other evaluators. Each runs in the environment that requirements/ pins for it.

An adapter names the frame library it prefers in FRAMES, and has one or both of:

    means(recs, truth, cutoffs)   five metrics at each cutoff, the fastest way, by nightrank's names
    per_user(recs, truth, k)      every metric that nightrank can reproduce, as a list of Reported
"""

from typing import NamedTuple

TIMED_METRICS = ("ndcg", "map", "mrr", "precision", "recall")
MEAN = "mean"  # stands in for the user where a tool reports the mean alone


class Reported(NamedTuple):
    call: str  # in the tool's own words
    metric: str  # nightrank's name for the same number
    values: dict[str, float]  # by user
