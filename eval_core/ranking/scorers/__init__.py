"""Models that can score any pair: factors and scoring functions. Importing this imports Numba."""

from eval_core.ranking.scorers.factor_ranker import FactorRanker
from eval_core.ranking.scorers.functions import FunctionRanker

__all__ = ["FactorRanker", "FunctionRanker"]
