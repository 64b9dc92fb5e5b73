"""irspack's evaluator, among each user's recommendable items. It runs in its own environment."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_matrix


def per_user_recommendable(path: str, k: int) -> Callable[[], dict[str, float]]:
    from irspack import Evaluator

    case = np.load(path)
    evaluator = Evaluator(
        csr_matrix(case["is_relevant"]),
        cutoff=k,
        per_user_recommendable_items=csr_matrix(case["is_allowed"] & ~case["is_seen"]),
    )
    return lambda: evaluator.get_score_from_score_matrix(case["user_factors"] @ case["item_factors"].T)
