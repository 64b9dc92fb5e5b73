"""Metrics for a ranker that orders given candidates."""

import math

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats
from eval_core.metrics.credit import Credit, OthersAbove
from eval_core.metrics.kinds import ProbabilityMetric, RankingMetric, Sums


class Auc(RankingMetric):
    """The share of (relevant, other) pairs in the right order, a tie counting half.

    A request that lacks either kind is left out. Pairs are never pooled over requests, which would reward
    telling users apart.
    """

    name, bounds, higher_is_better, cutoff = "auc", (0.0, 1.0), True, "none"
    places_unranked = True

    def credit(self) -> Credit:
        return OthersAbove(None)

    def value(self, sums: Sums) -> pl.Expr:
        return 1 - sums.earned / (sums.relevant * sums.others)


class LogLoss(ProbabilityMetric):
    """The mean of −ln(the chance given to what happened). Chances are kept 2.2e-16 from 0 and 1."""

    name, bounds, higher_is_better = "log_loss", (0.0, math.inf), False

    def terms(self, probability: Floats, rewarded: Floats) -> tuple[Floats, Floats]:
        least = np.finfo(float).eps
        chance = np.clip(probability, least, 1 - least)
        loss = -(rewarded * np.log(chance) + (1 - rewarded) * np.log(1 - chance))
        return loss, np.ones(len(chance))


class Calibration(ProbabilityMetric):
    """Σ predicted / Σ observed. 1 is right, and above 1 the model predicts too many rewards."""

    name, bounds, higher_is_better = "calibration", (0.0, math.inf), None

    def terms(self, probability: Floats, rewarded: Floats) -> tuple[Floats, Floats]:
        return probability, rewarded
