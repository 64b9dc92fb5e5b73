"""The shop's recommendation strip: what it shows, what is clicked, and what other lists would have earned."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Floats, Ints
from eval_core.simulation.shop import SECONDS_PER_DAY, Shop, Views

SLOTS = 10
LOOKED_AT = np.arange(1, SLOTS + 1) ** -0.9  # the chance that a user looks at each position


@dataclass(frozen=True)
class Traffic:
    """A day's requests, a row each. `item`, `clicked` and `propensity` have a column per slot."""

    shop: Shop
    day: int
    user: Ints
    second: Ints
    item: Ints
    clicked: Bools
    propensity: Floats
    shuffled: Bools

    def clicks(self) -> Views:
        request, slot = np.nonzero(self.clicked)
        return Views(self.user[request], self.item[request, slot], self.second[request])

    def impressions(self) -> pl.DataFrame:
        request, slot = np.divmod(np.arange(self.item.size), SLOTS)
        return pl.DataFrame(
            {
                "request_id": (self.day << 32) + request,
                "user_id": self.shop.user_ids.gather(self.user[request]),
                "item_id": self.shop.item_ids.gather(self.item.ravel()),
                "position": slot + 1,
                "reward": self.clicked.ravel().astype(np.int8),
                "propensity": self.propensity.ravel(),
                "shuffled": self.shuffled[request],
                "time": self.shop.times(self.day, self.second[request]),
            }
        )

    def true_rewards(self, lists: Ints) -> Floats:
        """Return the clicks that each request would earn on average if it showed the user's row of `lists`."""
        return self.shop.attraction(self.day, self.user[:, None], lists[self.user, :SLOTS]) @ LOOKED_AT


def serve(shop: Shop, day: int, lists: Ints, requests: int, randomised: float) -> Traffic:
    """Answer about `requests` requests with each user's row of `lists`, and a share of them at random."""
    random = shop.random("serve", day)
    user = shop.visitors(day, requests, random)
    item, propensity, shuffled = slates(
        lists[user, :SLOTS], _chance_in_random_slate(shop.appeal(day)), randomised, random
    )
    clicked = draw_clicks(shop, day, user, item, random)
    second = random.integers(SECONDS_PER_DAY, size=len(user))
    return Traffic(shop, day, user, second, item, clicked, propensity, shuffled)


def draw_clicks(shop: Shop, day: int, user: Ints, item: Ints, random: np.random.Generator) -> Bools:
    """Return which slots of each request its user both looks at and likes."""
    return random.random(item.shape) < LOOKED_AT * shop.attraction(day, user[:, None], item)


def slates(
    usual: Ints, chance: Floats, randomised: float, random: np.random.Generator
) -> tuple[Ints, Floats, Bools]:
    """Replace a share of the `usual` slates by random ones. Return the items, their propensities, and which."""
    item = usual.copy()
    explores = random.random(len(usual)) < randomised
    item[explores] = _random_slates(chance, int(explores.sum()), random)
    is_usual = (item[:, :, None] == usual[:, None, :]).any(axis=2)
    return item, np.minimum(randomised * chance[item] + (1 - randomised) * is_usual, 1), explores


def _chance_in_random_slate(appeal: Floats) -> Floats:
    """Return each item's chance of being shown. Better sellers get more, which costs fewer clicks."""
    root = np.sqrt(appeal)  # Otherwise one click on a rare item would outweigh hundreds.
    # With as many items at the cap as there are slots, no chance can exceed 1.
    weight: Floats = np.minimum(root, np.sort(root)[-SLOTS])
    return SLOTS * weight / float(weight.sum())


def _random_slates(chance: Floats, count: int, random: np.random.Generator) -> Ints:
    """Draw slates by systematic sampling: each item is in one with exactly its chance, and never twice."""
    points = random.random((count, 1)) + np.arange(SLOTS)
    return random.permuted(np.searchsorted(np.cumsum(chance)[:-1], points), axis=1)
