"""What a shard's users did before the cutoff, in the forms that every task needs."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from eval_core.common.arrays import Bools, Ints, order_within, runs, stable_order, starts_run
from eval_core.ranking.batch import Batch, Contexts, Scores
from eval_core.ranking.pairs import Pairs, pair_keys
from eval_core.tasks.shard import DAY, Events, Shard

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NO_EVENTS = Events(np.empty(0, dtype=np.int32), np.empty(0, dtype=np.int32))


class History:
    def __init__(self, shard: Shard) -> None:
        self._shard, self._rules, self._users = shard, shard.rules, len(shard.user_ids)
        self._events = _NO_EVENTS if shard.events is None else shard.events

    @cached_property
    def everyone(self) -> Events:
        """The events before the cutoff, also of users who have no request."""
        events, cutoff = self._events, self._rules.cutoff
        return events if cutoff is None or events.time is None else _where(events, events.time < cutoff)

    @cached_property
    def pairs(self) -> Pairs:
        """Each user's distinct items."""
        return Pairs.of(self._asked.user, self._asked.item, self._users)

    @cached_property
    def seen(self) -> Pairs:
        """The items that leave a request at the cutoff."""
        events, since = self._asked, self._rules.seen_since
        if not self._rules.excludes_seen:
            return Pairs.none(self._users)
        if events.makes_seen is not None:
            events = events[events.makes_seen]
        if since is not None and events.time is not None:
            events = events[events.time >= since]
        return self.pairs if events is self._asked else Pairs.of(events.user, events.item, self._users)

    def had_touched(self, user: Ints, item: Ints) -> Bools | None:
        """Return whether each pair is in the history, or None where such a pair is never relevant."""
        return self.pairs.holds(user, item) if self._rules.repeats_count else None

    def day_of(self, time: Ints | None) -> Ints | None:
        cutoff = self._rules.cutoff
        return None if time is None or cutoff is None else ((time - cutoff) // DAY).astype(np.int16)

    def described(self, batch: Batch) -> Batch:
        """Return the batch with what the history says of each request's user."""
        if self._shard.events is None:
            return batch
        batch = replace(batch, history_items=self.pairs.counts[batch.users])
        if (cutoff := self._rules.cutoff) is not None and self._asked.time is not None:
            last = np.full(self._users, np.iinfo(np.int64).min // 2)
            np.maximum.at(last, self._asked.user, self._asked.time)
            batch = replace(batch, idle=cutoff - last[batch.users])
        if "repeat" in self._rules.baselines:
            batch = replace(batch, own_items=self._own_items())
        return replace(batch, contexts=self._contexts(batch)) if self._rules.context else batch

    @cached_property
    def _asked(self) -> Events:
        return _where(self.everyone, self.everyone.user < self._users)

    def _own_items(self) -> Scores:
        """Score each user's items by how often they were touched, and then by how lately."""
        events = self._asked[stable_order(self._asked.user, self._asked.item)]
        first, count = runs(events.user, events.item)
        if events.time is None or not len(events):
            return Scores(self.pairs, count.astype(float))
        lateness = np.unique(np.maximum.reduceat(events.time, first), return_inverse=True)[1]
        return Scores(self.pairs, count * float(len(first)) + lateness)

    def _contexts(self, batch: Batch) -> Contexts:
        events = self._asked if batch.time is None else _where(self._events, self._events.user < self._users)
        # Without times, the order of the rows is all there is.
        events = in_time_order(
            replace(events, time=np.arange(len(events))) if events.time is None else events
        )
        assert events.time is not None
        start, end = (np.searchsorted(events.user, batch.users + step) for step in (0, 1))
        if batch.time is not None:
            end = first_at(events.user, events.time, batch.users, batch.time)
        start = np.maximum(start, end - self._rules.context)
        edges = np.bincount(start, minlength=len(events) + 1) - np.bincount(end, minlength=len(events) + 1)
        used = np.flatnonzero(np.cumsum(edges))
        return Contexts(
            events.item[used], events.time[used], np.searchsorted(used, start), np.searchsorted(used, end)
        )


def popularity(shard: Shard) -> tuple[Ints, int]:
    """Return each item's distinct recent users, and the number of all recent users."""
    events, during = _NO_EVENTS if shard.events is None else shard.events, shard.rules.popular_during
    keys = pair_keys(events.user, events.item)
    if during and events.time is not None:
        keys = keys[(events.time >= during[0]) & (events.time < during[1])]
    keys.sort()
    keys = keys[starts_run(keys)]
    return np.bincount(keys.astype(np.int32)).astype(np.int32), int(starts_run(keys >> 32).sum())


def in_time_order(events: Events) -> Events:
    """Sort by user and time. At one moment, sort by item, so that the order of the log's rows does not matter."""
    assert events.time is not None
    order = order_within(events.user, events.time)
    if not (is_new := starts_run(events.user[order], events.time[order])).all():
        order = order[stable_order(np.cumsum(is_new), events.item[order])]
    return events[order]


def first_at(user: Ints, time: Ints, asked_user: Ints, asked_time: Ints) -> Ints:
    """Among rows sorted by user and time, return where each asked user's rows reach the asked time."""
    times, rank = np.unique(asked_time, return_inverse=True)
    return np.searchsorted(
        pair_keys(user, np.searchsorted(times, time, "right")), pair_keys(asked_user, rank + 1)
    )


def incidence(sets: Pairs, items: int) -> "csr_array":
    """Return a matrix with a row per set, which holds 1 for each of its items."""
    from scipy.sparse import csr_array

    return csr_array(
        (np.ones(len(sets), dtype=np.int32), sets.item, sets.starts), shape=(sets.requests, items)
    )


def _where(events: Events, kept: Bools) -> Events:
    return events if kept.all() else events[kept]
