"""Models that score any pair, checked against the users and items at hand."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from eval_core.common.ids import Vocabulary
from eval_core.ranking.batch import Catalogue
from eval_core.ranking.factors import Factors
from eval_core.ranking.placements import Ranker
from eval_core.readers.overlap import check_shared

Scorer = Factors | Callable[..., Any]


def is_factor_file(source: object) -> bool:
    return isinstance(source, str | PurePath) and str(source).lower().endswith(".npz")


def check_factors(factors: Factors, name: str, users: Vocabulary, items: Vocabulary, known_name: str) -> None:
    check_shared("user", factors.user_ids, name, users, known_name)
    check_shared("item", factors.item_ids, name, items, known_name)


def ranker_for(scorer: Scorer, catalogue: Catalogue) -> Ranker:
    from eval_core.ranking.scorers import FactorRanker, FunctionRanker  # Only scorers wait for Numba.

    if isinstance(scorer, Factors):
        return FactorRanker(scorer, catalogue)
    return FunctionRanker(scorer, catalogue)
