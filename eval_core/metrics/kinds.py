"""The four kinds of metric, by what each needs of a ranking."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import polars as pl

from eval_core.common.arrays import Floats
from eval_core.metrics.credit import Credit
from eval_core.metrics.names import Metric
from eval_core.metrics.top import ItemCounts, TopItems


class Sums(NamedTuple):
    """What is known of a request once its relevant items are placed."""

    earned: pl.Expr  # Σ gain · credit
    ideal: pl.Expr  # the same, had the relevant items come first, highest gain first
    gain: pl.Expr  # Σ gain over all relevant items
    best_gain: pl.Expr
    relevant: pl.Expr  # how many relevant items there are
    others: pl.Expr  # how many other candidates


class RankingMetric(Metric, ABC):
    """A value per request, from where its relevant items stand.

    Each relevant item earns `gain` times `credit`, and `value` turns a request's sums into its value. Ties,
    sampled candidates, segments and intervals then need no further code.
    """

    # Whether a relevant item that was not ranked still has a place: in a tie behind all that were.
    places_unranked: ClassVar[bool] = False

    outcome: str | None = None

    @abstractmethod
    def credit(self) -> Credit:
        """Return how an item's position is valued."""

    def item_gain(self) -> pl.Expr:
        """Return an item's worth, from its `grade` and any item attributes. It must not fall as the grade rises."""
        return pl.lit(1.0)

    @abstractmethod
    def value(self, sums: Sums) -> pl.Expr:
        """Return the request's value. A request whose value is NaN or null is left out of the mean."""

    @property
    def graded_by(self) -> str | None:
        return self.outcome

    @property
    def least_grade(self) -> float:
        """Items with a lower grade are not relevant to this metric."""
        return 0.0

    @property
    def attributes(self) -> set[str]:
        return set(self.item_gain().meta.root_names()) - {"grade"}


class TopMetric(Metric, ABC):
    """A value per request, from the items of its top k, relevant or not."""

    cutoff = "required"

    @abstractmethod
    def per_request(self, top: TopItems) -> Floats:
        """Return a value for each request, or NaN to leave it out."""


class CatalogueMetric(Metric, ABC):
    """One value for a model, from how often each item is in a top k. It has no interval."""

    cutoff = "required"

    @abstractmethod
    def of_counts(self, counts: ItemCounts) -> float | Mapping[str, float]:
        """Return the value, or a value for each of some segments."""


class ProbabilityMetric(Metric, ABC):
    """A ratio of two sums over all shown items, for a model whose scores are chances of a reward."""

    cutoff = "none"

    @abstractmethod
    def terms(self, probability: Floats, rewarded: Floats) -> tuple[Floats, Floats]:
        """Return what each shown item adds to the numerator and to the denominator.

        `rewarded` is 0 or 1, or the label itself where all labels are rates from 0 to 1.
        """
