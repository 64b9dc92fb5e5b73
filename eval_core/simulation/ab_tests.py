"""A/B tests in the simulated shop."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints
from eval_core.simulation.serving import SLOTS, draw_clicks
from eval_core.simulation.shop import Shop
from eval_core.stats.intervals import CONFIDENCE, Moments, t_quantile

_PAIRS = (("popular", "knn"), ("knn", "svd"), ("knn", "als"), ("svd", "als"))  # control and treatment
_REQUESTS = 50_000  # of each test


def simulate_experiments(shop: Shop, day: int, lists: Mapping[str, Ints]) -> pl.DataFrame:
    """Split the users anew for each pair of models, and count each half's clicks. Every test starts on `day`."""
    rows = []
    for number, (control, treatment) in enumerate(_PAIRS, 1):
        random = shop.random("experiment", number)
        user = shop.visitors(day, _REQUESTS, random)
        is_treated = random.random(shop.users) < 0.5
        item = np.where(is_treated[:, None], lists[treatment][:, :SLOTS], lists[control][:, :SLOTS])[user]
        clicked = draw_clicks(shop, day, user, item, random)
        clicks = np.bincount(user, clicked.sum(axis=1), shop.users).astype(float)
        requests = np.bincount(user, minlength=shop.users)
        before, after = (Moments.of(clicks[arm], requests[arm]) for arm in (~is_treated, is_treated))
        ratio = (after.mean / before.mean).item()
        error = ratio * np.hypot(*(arm.standard_error / arm.mean for arm in (before, after))).item()
        reach = float(t_quantile((1 + CONFIDENCE) / 2, shop.users)) * error
        lift = ratio - 1
        rows.append(
            {
                "experiment": f"simulated {number}",
                "control": control,
                "treatment": treatment,
                "start": shop.date(day),
                "kpi": "clicks",
                "lift": f"{lift:+.1%}",
                "ci_low": f"{lift - reach:+.1%}",
                "ci_high": f"{lift + reach:+.1%}",
            }
        )
    return pl.DataFrame(rows)
