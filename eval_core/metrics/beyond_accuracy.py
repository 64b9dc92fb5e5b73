"""What the first k positions hold, whether or not it is relevant.

coverage            the share of the catalogue that is in some user's top k
gini                how unevenly the catalogue shares those positions: 0 is evenly, near 1 is one item
average_popularity  `popular`'s score of a user's top k, averaged over them and then over users
novelty             the same for −log2(score / the users of those days), with a score of at least 1
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eval_core.common.arrays import Floats, Ints, runs
from eval_core.ranking.batch import Catalogue
from eval_core.ranking.placements import Top


@dataclass(frozen=True)
class TopMeasures:
    """One batch's part. `item`, `appearances` and `log_absence` add up over batches."""

    NAMES: ClassVar = ("average_popularity", "novelty")

    per_user: Floats  # a row per name, and a column per user who has an item in their top k
    item: Ints  # catalogue items that appear
    appearances: Floats
    log_absence: Floats  # the log of the chance that no user's top k has the item


def measure_top(top: Top, k: int, catalogue: Catalogue, recent_users: int) -> TopMeasures:
    # The members of a tie that crosses the cutoff share the positions before it.
    _, members = runs(top.request, top.above)
    chance = np.minimum(np.clip(k - top.above, 0, top.tied) / np.repeat(members, members), 1)
    popularity = np.where(top.item >= 0, catalogue.popularity[top.item], 0)
    slots = np.bincount(top.request, chance)

    def per_user(of_item: Floats) -> Floats:
        return np.bincount(top.request, chance * of_item)[slots > 0] / slots[slots > 0]

    surprise = np.log2(max(recent_users, 1) / np.maximum(popularity, 1))
    means = np.array([per_user(popularity), per_user(surprise)])
    counted = (top.item >= 0) & (top.item < catalogue.size)
    item, chance = top.item[counted], chance[counted]
    appearances = np.bincount(item, chance).astype(np.float64)
    with np.errstate(divide="ignore"):
        log_absence = np.bincount(item, np.log1p(-chance)).astype(np.float64)
    shown = np.flatnonzero(appearances)
    return TopMeasures(means, shown, appearances[shown], log_absence[shown])


def coverage(log_absence: Floats) -> float:
    """From an entry per catalogue item."""
    return float(np.mean(0.0 - np.expm1(log_absence)))


def gini(appearances: Floats) -> float:
    """From an entry per catalogue item.

    >>> gini(np.array([2.0, 2.0, 2.0, 2.0])), gini(np.array([0.0, 0.0, 0.0, 8.0]))
    (0.0, 0.75)
    """
    items = len(appearances)
    if not appearances.any():
        return 1.0
    weight = 2 * np.arange(1, items + 1) - items - 1
    return float(weight @ np.sort(appearances) / (items * appearances.sum()))
