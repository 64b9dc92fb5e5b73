"""Plain words for the names of metrics, segments and settings."""

import re

from eval_core.metrics.segments import ITEM_ATTRIBUTE
from eval_core.results.named_metrics import metric_kind, outcome_of
from eval_core.stats.exposure import REWARD

_METRICS = {
    REWARD: "the reward, such as clicks, that a request would earn if the model were live",
    "ndcg": "how high in {top} a model puts the items that users went on to choose, from 0 (none) to 1 (perfect)",
    "dcg": "the gain from the chosen items in {top}, where higher places count more",
    "cg": "the gain from the chosen items in {top}",
    "idcg": "the gain that a perfect order would earn in {top}",
    "precision": "the share of {top} that users went on to choose",
    "recall": "the share of the items that users went on to choose which are in {top}",
    "f1": "a blend of precision and recall in {top}, from 0 to 1",
    "r_precision": "the precision of a list that has as many places as there are chosen items",
    "map": "how early the chosen items come in {top}, from 0 (none) to 1 (all first)",
    "mrr": "how early the first chosen item comes in {top}: 1 for first place, 0.5 for second",
    "hit_rate": "how often {top} holds an item that the user went on to choose",
    "rbp": "the share of chosen items among those that a reader of {top} reaches",
    "mean_rank": "the average place of the items that users went on to choose; lower is better",
    "auc": "how often a chosen item is put above one that was passed over: 0.5 is chance, 1 is perfect",
    "log_loss": "how far the predicted chances are from what happened; lower is better",
    "calibration": "predicted rewards over real ones: 1 is right, and more is too hopeful",
    "coverage": "the share of the catalogue that is in {top} of someone",
    "gini": "how unevenly items share {top}: 0 is evenly, and near 1 is one item",
    "novelty": "how little known the items of {top} are, in bits",
    "average_popularity": "how many recent users an item of {top} has",
    "diversity": "how much the items of {top} differ from each other, from 0 to 1",
    "personalisation": "how much {top} differs from user to user, from 0 to 1",
    "exposure": "each group's share of the attention that {top} gets",
}
SEGMENTS = {
    "activity=cold": "Users with no history",
    "activity=light": "Users with 1–4 items",
    "activity=medium": "Users with 5–19 items",
    "activity=heavy": "Users with 20 or more items",
    "familiarity=repeat": "Items that the user had before",
    "familiarity=new": "Items new to the user",
    "popularity=head": "The most popular fifth of items",
    "popularity=tail": "Less popular items",
    "popularity=new": "Items with no history",
}
_SETTINGS = {
    "where": "the log's filter",
    "runs": "the run",
    "max_basket": "the allowed number of",
    **dict.fromkeys(("min_served", "min_users", "max_gain"), "the gate"),
}
_KEYS = re.compile("`([^`]+)`|" + "|".join(SEGMENTS))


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
    return f"{meaning}. It is a harm, so less is better" if is_harm else meaning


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
    """Return one of nightrank's messages with words in place of the names of settings and segments.

    >>> without_keys("`min_users` asks for 9 of activity=cold. `random` is no match.")
    'The gate asks for 9 of users with no history. random is no match.'
    """

    def in_words(key: re.Match[str]) -> str:
        words = _SETTINGS.get(key[1]) if key[1] else SEGMENTS[key[0]].lower()
        if not words:
            return key[1]
        starts_sentence = message[: key.start()][-2:] in ("", ". ")
        return words.capitalize() if starts_sentence else words

    return _KEYS.sub(in_words, message)
