"""The ranking metrics. R is a request's number of relevant items, and only positions p ≤ k count."""

import math
from typing import Literal

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats
from eval_core.errors import InputError
from eval_core.metrics import credit
from eval_core.metrics.credit import Credit
from eval_core.metrics.kinds import RankingMetric, Sums

SHARE, UNBOUNDED = (0.0, 1.0), (0.0, math.inf)
_DISCOUNTS = {"log2": credit.log2_discount, "max": credit.max_discount}


class _Graded(RankingMetric):
    """A gain is the grade, 2^grade − 1 or 1. `weight` names an item attribute that multiplies it."""

    higher_is_better = True
    gain: Literal["linear", "exp", "binary"] = "linear"
    weight: str | None = None

    def item_gain(self) -> pl.Expr:
        grade = pl.col("grade")
        # For a tiny grade 2^grade rounds to 1, which would leave nothing to divide by.
        exp = pl.when(grade < 1e-8).then(grade * math.log(2)).otherwise(2.0**grade - 1)
        gain = {"linear": grade, "exp": exp, "binary": grade.sign()}[self.gain]
        return gain * pl.col(self.weight) if self.weight else gain


class Cg(_Graded):
    """Σ gain."""

    name, bounds = "cg", UNBOUNDED

    def credit(self) -> Credit:
        return credit.Hit(self.k)

    def value(self, sums: Sums) -> pl.Expr:
        return sums.earned


class Dcg(_Graded):
    """Σ gain / log2(p + 1). With `discount=max`, Σ gain / max(1, log2 p)."""

    name, bounds = "dcg", UNBOUNDED
    discount: Literal["log2", "max"] = "log2"

    def credit(self) -> Credit:
        return credit.Discounted(self.k, _DISCOUNTS[self.discount])

    def value(self, sums: Sums) -> pl.Expr:
        return sums.earned


class Idcg(Dcg):
    """The DCG of all relevant items, best first."""

    name = "idcg"

    def value(self, sums: Sums) -> pl.Expr:
        return sums.ideal


class Ndcg(Dcg):
    """DCG / IDCG. With `ideal=k`, the ideal is k slots that each hold the best gain."""

    name, bounds = "ndcg", SHARE
    ideal: Literal["relevant", "k"] = "relevant"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ideal == "k" and self.k is None:
            raise self._needs_cutoff()

    def value(self, sums: Sums) -> pl.Expr:
        if self.ideal == "k" and self.k:
            slots = _DISCOUNTS[self.discount](np.arange(1.0, self.k + 1)).sum()
            return sums.earned / (sums.best_gain * float(slots))
        return sums.earned / sums.ideal


class BinaryMetric(RankingMetric):
    """Items are relevant or not. With `min_grade`, lower grades are not, and a request with no other scores 0."""

    bounds, higher_is_better = SHARE, True
    min_grade: float = 0.0

    @property
    def least_grade(self) -> float:
        return self.min_grade

    def credit(self) -> Credit:
        return credit.Hit(self.k)


class Precision(BinaryMetric):
    """hits / k, however short the list."""

    name, cutoff = "precision", "required"

    def value(self, sums: Sums) -> pl.Expr:
        return sums.earned / self.k


class Recall(BinaryMetric):
    """hits / R, or with `over=min` over min(k, R). With `weight`, each item counts by that attribute."""

    name = "recall"
    over: Literal["relevant", "min"] = "relevant"
    weight: str | None = None

    def item_gain(self) -> pl.Expr:
        return pl.col(self.weight) if self.weight else super().item_gain()

    def value(self, sums: Sums) -> pl.Expr:
        return sums.earned / (sums.ideal if self.over == "min" else sums.gain)


class F1(BinaryMetric):
    """The harmonic mean of precision and recall: 2 · hits / (k + R)."""

    name, cutoff = "f1", "required"

    def value(self, sums: Sums) -> pl.Expr:
        return 2 * sums.earned / (sums.relevant + self.k)


class RPrecision(BinaryMetric):
    """The precision at position R."""

    name, cutoff = "r_precision", "none"

    def credit(self) -> Credit:
        return credit.HitWithinRelevant(None)

    def value(self, sums: Sums) -> pl.Expr:
        return sums.earned / sums.relevant


class Map(BinaryMetric):
    """Σ precision at each hit / R, or with `over=min` over min(k, R)."""

    name = "map"
    over: Literal["relevant", "min"] = "relevant"

    def credit(self) -> Credit:
        return credit.PrecisionAtHit(self.k)

    def value(self, sums: Sums) -> pl.Expr:
        return sums.earned / (sums.ideal if self.over == "min" else sums.relevant)


class Mrr(BinaryMetric):
    """1 / the first hit's position."""

    name = "mrr"

    def credit(self) -> Credit:
        return credit.ReciprocalOfFirstHit(self.k)

    def value(self, sums: Sums) -> pl.Expr:
        return sums.earned


class HitRate(BinaryMetric):
    """Whether there is a hit."""

    name = "hit_rate"

    def credit(self) -> Credit:
        return credit.FirstHit(self.k)

    def value(self, sums: Sums) -> pl.Expr:
        return sums.earned


class Rbp(BinaryMetric):
    """Rank-biased precision: (1 − p) · Σ p^(position − 1), for a user who reads on with chance p."""

    name = "rbp"
    p: float = 0.8

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.p < 1:
            raise InputError("needs a p above 0 and below 1, such as rbp(p=0.8).")

    def credit(self) -> Credit:
        return credit.Discounted(self.k, self._chance_to_read)

    def value(self, sums: Sums) -> pl.Expr:
        return (1 - self.p) * sums.earned

    def _chance_to_read(self, position: Floats) -> Floats:
        return np.power(self.p, position - 1)


class MeanRank(RankingMetric):
    """The mean position of the relevant items. Those not ranked tie with every other unranked candidate."""

    name, bounds, higher_is_better, cutoff = "mean_rank", (1.0, math.inf), False, "none"
    places_unranked = True

    def credit(self) -> Credit:
        return credit.Position(None)

    def value(self, sums: Sums) -> pl.Expr:
        return sums.earned / sums.relevant
