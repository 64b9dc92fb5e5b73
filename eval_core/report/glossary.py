"""Plain words for the names of metrics and segments."""

import re

from eval_core.metrics.segments import ITEM_ATTRIBUTE
from eval_core.results.named_metrics import metric_kind, outcome_of
from eval_core.stats.exposure import REWARD

_METRICS = {
    REWARD: "the reward, such as clicks, that a request would earn if the model were live",
    "ndcg": "how high in {top} a model puts the items that users went on to choose, from 0 (absent) to 1 (perfect)",
    "dcg": "the sum of the gains of the chosen items in {top}, where higher places count more",
    "cg": "the sum of the gains of the chosen items in {top}",
    "idcg": "the dcg that a perfect order would earn in {top}",
    "precision": "the share of {top} that users went on to choose",
    "recall": "the share of a user's chosen items that are in {top}",
    "f1": "the harmonic mean of precision and recall in {top}, from 0 to 1",
    "r_precision": "the precision of a list that has as many places as the user has chosen items",
    "map": "how early the chosen items come in {top}, from 0 (absent) to 1 (all at the top)",
    "mrr": "how early the first chosen item comes in {top}: 1 for first place, 0.5 for second",
    "hit_rate": "how often {top} holds an item that the user went on to choose",
    "rbp": "the share of chosen items among those that a user sees who reads down {top} and may stop at each place",
    "mean_rank": "the average place of the items that users went on to choose; lower is better",
    "auc": "how often a chosen item is ranked above an item that was not chosen: 0.5 is chance, and 1 is perfect",
    "log_loss": "how far the predicted probabilities are from what happened; lower is better",
    "calibration": "the predicted rewards divided by the real ones: 1 is right, and above 1 is too optimistic",
    "coverage": "the share of the catalogue that appears in {top} of at least one list",
    "gini": "how unevenly the places in {top} are spread over items: 0 is even, and near 1 means that a few take all",
    "novelty": "how little known the items in {top} are, in bits",
    "average_popularity": "the average number of recent users of the items in {top}",
    "diversity": "how much the items in {top} differ from each other, from 0 to 1",
    "personalisation": "how much {top} differs from user to user, from 0 to 1",
    "exposure": "the share of the attention in {top} that goes to each group of items",
}
SEGMENTS = {
    "activity=cold": "Users with no history",
    "activity=light": "Users with 1–4 past items",
    "activity=medium": "Users with 5–19 past items",
    "activity=heavy": "Users with 20 or more past items",
    "familiarity=repeat": "Items that the user had before",
    "familiarity=new": "Items new to the user",
    "popularity=head": "The most popular fifth of items",
    "popularity=tail": "Less popular items",
    "popularity=new": "Items with no history",
}
_SEGMENT_KEYS = re.compile(f"`?({'|'.join(SEGMENTS)})`?")


def metric_meaning(metric: str, *, is_harm: bool = False) -> str | None:
    """Return what a built-in metric measures, in words that follow "it is".

    >>> metric_meaning("precision@5")
    'the share of the top 5 that users went on to choose'
    """
    cutoff = metric.partition("@")[2]
    meaning = _METRICS.get(metric_kind(metric))
    if not meaning:
        return None
    meaning = meaning.format(top=f"the top {cutoff}" if cutoff else "the ranking")
    if outcome := outcome_of(metric):
        meaning += f". Here the chosen items are those of the outcome “{outcome}”"
    return f"{meaning}. That outcome is a harm, so lower is better" if is_harm else meaning


def segment_name(segment: str) -> str:
    """Return a segment's name for a reader.

    >>> segment_name("country=UK"), segment_name("item.genre=jazz")
    ('country: UK', 'Items by genre: jazz')
    """
    dimension, _, value = segment.partition("=")
    if dimension.startswith(ITEM_ATTRIBUTE):
        dimension = f"Items by {dimension.removeprefix(ITEM_ATTRIBUTE)}"
    return SEGMENTS.get(segment, f"{dimension}: {value}")


def without_keys(message: str) -> str:
    """Return one of nightrank's messages with words in place of the keys of built-in segments.

    >>> without_keys("The guard on activity=cold failed.")
    'The guard on “Users with no history” failed.'
    """
    return _SEGMENT_KEYS.sub(lambda key: f"“{SEGMENTS[key[1]]}”", message)
