"""A shop of any size, simulated one day at a time.

Items belong to genres, have a long-tailed appeal, and draw extra interest while they are new. Each user has a
favourite genre, a second one that fades over the weeks and a third that takes its place. Every day is drawn
from its own seed, so days can be made in any order, and memory holds only one of them.
"""

import datetime as dt
from dataclasses import astuple, dataclass
from functools import cached_property
from math import isqrt

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints

SECONDS_PER_DAY = 86_400
EVENTS = pl.Series("event", ["view", "cart", "purchase"])
COUNTRIES = {"US": 0.4, "DE": 0.25, "BR": 0.2, "JP": 0.15}
DEVICES = {"phone": 0.6, "desktop": 0.3, "tablet": 0.1}

_LATECOMERS = 0.2  # the share of users, and of items, that arrive after the first day
# The shares of a user's views.
_FAVOURITE = 0.55
_PASSING = 0.3
_WANDERING = 0.15
_CART = 0.15  # the chance that a view leads to a cart
_PURCHASE = 0.4  # the chance that a cart leads to a purchase
_BY_WEEKDAY = (0.95, 0.9, 0.9, 0.95, 1.0, 1.15, 1.15)
_EVEN_ODDS = 40  # an item is clicked half the time if the user likes it this many times more than average


@dataclass(frozen=True)
class Views:
    """Who looked at what, at which second of a day."""

    user: Ints
    item: Ints
    second: Ints

    def __add__(self, other: "Views") -> "Views":
        return Views(*(np.concatenate(pair) for pair in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Shop:
    """A simulated shop. Users, items and days are known by their index; `user_ids`, `item_ids` and `date` name them.

    >>> Shop(users=100, items=400, events_per_day=500).events(day=0).columns
    ['user_id', 'item_id', 'time', 'event']
    """

    users: int
    items: int
    events_per_day: int  # on average, over all the days
    days: int = 35
    start: dt.date = dt.date(2025, 3, 3)
    string_ids: bool = False
    seed: int = 0

    def date(self, day: int) -> dt.date:
        return self.start + dt.timedelta(days=day)

    def times(self, day: int, second: Ints) -> pl.Series:
        micros = np.datetime64(self.date(day), "us") + second.astype("timedelta64[s]")
        return pl.Series("time", micros)

    def random(self, purpose: str, *keys: int) -> np.random.Generator:
        """Return a separate random stream, so that no draw depends on what else was asked for."""
        return np.random.default_rng([self.seed, *purpose.encode(), *keys])

    @cached_property
    def user_ids(self) -> pl.Series:
        return self._ids("user_id", self.users)

    @cached_property
    def item_ids(self) -> pl.Series:
        return self._ids("item_id", self.items)

    def attributes(self) -> pl.DataFrame:
        """Return a row per user: user_id, country and device."""
        random = self.random("attributes")
        drawn = [
            pl.Series(name, list(shares)).gather(random.choice(len(shares), self.users, p=[*shares.values()]))
            for name, shares in {"country": COUNTRIES, "device": DEVICES}.items()
        ]
        return pl.DataFrame([self.user_ids, *drawn])

    @cached_property
    def genres(self) -> int:
        return max(4, min(self.items // 100, isqrt(self.items)))

    @cached_property
    def genre_starts(self) -> Ints:
        """Genre g has the items from genre_starts[g] up to genre_starts[g + 1]."""
        return np.arange(self.genres + 1) * self.items // self.genres

    @cached_property
    def genre_of_item(self) -> Ints:
        return np.repeat(np.arange(self.genres), np.diff(self.genre_starts))

    @cached_property
    def tastes(self) -> Ints:
        """Per user, four different genres: the favourite, the fading, the growing and an unloved one."""
        random = self.random("tastes")
        size = 1 / np.sqrt(1 + np.arange(self.genres))
        favourite = random.choice(self.genres, (self.users, 1), p=size / size.sum())
        edges = np.array([0, *(1 + np.arange(4) * (self.genres - 1) // 3)])
        return (favourite + random.integers(edges[:-1], edges[1:], (self.users, 4))) % self.genres

    def taste_shares(self, day: int) -> Floats:
        """Return the share of views that goes to each of the first three `tastes`. The rest go anywhere."""
        progress = day / self.days
        return np.array([_FAVOURITE, _PASSING * (1 - progress), _PASSING * progress])

    def appeal(self, day: int) -> Floats:
        """Return each item's share of its genre's views; 0 before its launch."""
        age = day - self._launch
        weight = self._quality * (age >= 0) * (1 + 2 * (self._launch > 0) * np.exp(-np.abs(age) / 7))
        share: Floats = weight / np.add.reduceat(weight, self.genre_starts[:-1])[self.genre_of_item]
        return share

    def attraction(self, day: int, user: Ints, item: Ints) -> Floats:
        """Return the chance that a user clicks a recommended item, if they look at it."""
        genre = self.genre_of_item[item]
        interest = np.full(genre.shape, _WANDERING / self.genres)
        for taste, share in enumerate(self.taste_shares(day)):
            interest += share * (self.tastes[user, taste] == genre)
        liking: Floats = interest * self.appeal(day)[item] * self.items
        return liking / (liking + _EVEN_ODDS)

    def visitors(self, day: int, per_day: float, random: np.random.Generator) -> Ints:
        """Draw about `per_day` users in order, each as often as they were active that day."""
        rate = per_day * _BY_WEEKDAY[self.date(day).weekday()] * self._activity * (self._joined <= day)
        return np.repeat(np.arange(self.users), random.poisson(rate))

    def browse(self, day: int) -> Views:
        """Return the day's views that no recommendation led to."""
        random = self.random("browse", day)
        user = self.visitors(day, self.events_per_day / (1 + _CART + _CART * _PURCHASE), random)
        taste = np.searchsorted(np.cumsum(self.taste_shares(day)), random.random(len(user)))
        genre = np.where(taste < 3, self.tastes[user, taste], random.integers(self.genres, size=len(user)))
        # Appeal sums to 1 within a genre, so genre g owns the stretch from g to g + 1 of its running sum.
        item = np.searchsorted(np.cumsum(self.appeal(day))[:-1], genre + random.random(len(user)))
        return Views(user, item, random.integers(SECONDS_PER_DAY, size=len(user)))

    def log(self, day: int, views: Views) -> pl.DataFrame:
        """Return the views, and the carts and purchases that follow them, in order of time."""
        depth = self.random("funnel", day).random(len(views.user))
        steps = [np.flatnonzero(depth < chance) for chance in (1, _CART, _CART * _PURCHASE)]
        view = np.concatenate(steps)
        event = np.repeat(np.arange(len(steps)), [len(step) for step in steps])
        second = np.minimum(views.second[view] + 90 * event, SECONDS_PER_DAY - 1)
        order = np.sort((second << 32) + np.arange(len(view))) & 0xFFFFFFFF  # a stable argsort, but faster
        view = view[order]
        return pl.DataFrame(
            [
                self.user_ids.gather(views.user[view]),
                self.item_ids.gather(views.item[view]),
                self.times(day, second[order]),
                EVENTS.gather(event[order]),
            ]
        )

    def events(self, day: int) -> pl.DataFrame:
        """Return a day's log, in a shop that shows no recommendations."""
        return self.log(day, self.browse(day))

    def _ids(self, name: str, count: int) -> pl.Series:
        """Return shuffled ids, so that an id says nothing about genre or popularity."""
        numbers = pl.Series(name, self.random(name).permutation(count) + 1)
        return (name[0] + numbers.cast(pl.String).str.zfill(8)).alias(name) if self.string_ids else numbers

    def _arrivals(self, purpose: str, count: int) -> Ints:
        random = self.random(purpose)
        return random.integers(self.days, size=count) * (random.random(count) < _LATECOMERS)

    @cached_property
    def _joined(self) -> Ints:
        return self._arrivals("joined", self.users)

    @cached_property
    def _launch(self) -> Ints:
        launch = self._arrivals("launch", self.items)
        launch[self.genre_starts[:-1]] = 0  # no genre is ever empty
        return launch

    @cached_property
    def _quality(self) -> Floats:
        return self.random("quality").lognormal(sigma=1.5, size=self.items)

    @cached_property
    def _activity(self) -> Floats:
        """Each user's share of an average day's traffic."""
        weight = self.random("activity").lognormal(sigma=1.1, size=self.users)
        return weight / float(weight @ (1 - self._joined / self.days))
