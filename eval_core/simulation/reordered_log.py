"""A page that shows each user all their ten items, so that models differ only in order, and the curve decides."""

import numpy as np

from eval_core.simulation.biased_log import BiasedLog, long_rows
from eval_core.simulation.serving import SLOTS

_ITEMS = 500


def reordered_log(
    exponent: float,
    appeal: tuple[float, float],
    shuffled: float,
    users: int = 40_000,
    seed: int = 0,
) -> BiasedLog:
    """Simulate one request per user, who looks at a position with chance position^−exponent.

    The `old` order's appeal runs from the first of `appeal` to the second, and the `new` one reverses it. The old
    one is served, but for a `shuffled` share of the requests.
    """
    random = np.random.default_rng(seed)
    looked_at = np.arange(1, SLOTS + 1) ** -float(exponent)
    attraction = np.linspace(*appeal, SLOTS)
    old = np.arange(users * SLOTS).reshape(users, SLOTS) % _ITEMS
    is_shuffled = random.random(users) < shuffled
    slot = np.tile(np.arange(SLOTS), (users, 1))
    slot[is_shuffled] = random.permuted(slot[is_shuffled], axis=1)
    clicked = random.random(slot.shape) < looked_at * attraction[slot]
    impressions = long_rows(np.take_along_axis(old, slot, axis=1), "position").with_columns(
        request_id="user_id", reward=clicked.ravel().astype(np.int8), shuffled=np.repeat(is_shuffled, SLOTS)
    )
    return BiasedLog(
        impressions,
        {"old": long_rows(old, "rank"), "new": long_rows(old[:, ::-1], "rank")},
        {"old": float(attraction @ looked_at), "new": float(attraction[::-1] @ looked_at)},
    )
