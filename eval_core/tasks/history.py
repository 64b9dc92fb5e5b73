"""What a shard's users did before the cutoff, in the forms that every task needs."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from eval_core.common.arrays import Bools, Ints, order_within, stable_order, starts_run
from eval_core.ranking.batch import Batch, Contexts
from eval_core.ranking.pairs import Pairs, pair_keys
from eval_core.tasks.shard import DAY, Events, Shard

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NO_EVENTS = Events(np.empty(0, dtype=np.int32), np.empty(0, dtype=np.int32))
_NEVER = np.iinfo(np.int64).min // 2


class History:
    """A shard's events before the cutoff."""

    def __init__(self, shard: Shard) -> None:
        self._rules = shard.rules
        self._users = len(shard.user_ids)
        self._is_known = shard.events is not None
        self._events = _NO_EVENTS if shard.events is None else shard.events

    @cached_property
    def everyone(self) -> Events:
        """The events of all users, also of those who have no request."""
        if self._rules.cutoff is None or self._events.time is None:
            return self._events
        return _where(self._events, self._events.time < self._rules.cutoff)

    @cached_property
    def asked(self) -> Events:
        """The events of the users who may have a request."""
        return _where(self.everyone, self.everyone.user < self._users)

    @cached_property
    def pairs(self) -> Pairs:
        """Each user's distinct items."""
        return Pairs.of(self.asked.user, self.asked.item, self._users)

    @cached_property
    def seen(self) -> Pairs:
        """The items that leave a request at the cutoff."""
        if not self._rules.excludes_seen:
            return Pairs.none(self._users)
        events = self.asked
        if events.makes_seen is not None:
            events = events[events.makes_seen]
        if self._rules.seen_since is not None and events.time is not None:
            events = events[events.time >= self._rules.seen_since]
        return self.pairs if events is self.asked else Pairs.of(events.user, events.item, self._users)

    def had_touched(self, user: Ints, item: Ints) -> Bools | None:
        """Return whether each pair is in the history, or None where such a pair is never relevant."""
        return self.pairs.holds(user, item) if self._rules.repeats_count else None

    def day_of(self, time: Ints | None) -> Ints | None:
        """Return the day of the window on which each time falls, from 0."""
        if time is None or self._rules.cutoff is None:
            return None
        return ((time - self._rules.cutoff) // DAY).astype(np.int16)

    def added_to(self, batch: Batch) -> Batch:
        """Return the batch with what the history says of each request's user."""
        if not self._is_known:
            return batch
        batch = replace(batch, history_items=self.pairs.counts[batch.users])
        if self._rules.cutoff is not None and self.asked.time is not None:
            last_event = np.full(self._users, _NEVER)
            np.maximum.at(last_event, self.asked.user, self.asked.time)
            batch = replace(batch, idle=self._rules.cutoff - last_event[batch.users])
        return replace(batch, contexts=self._contexts(batch)) if self._rules.context else batch

    def _contexts(self, batch: Batch) -> Contexts:
        """Return each request's latest events: those before its own time, or else before the cutoff."""
        events = self.asked if batch.time is None else _where(self._events, self._events.user < self._users)
        if events.time is None:  # The order of the rows is then all there is.
            events = replace(events, time=np.arange(len(events)))
        events = in_time_order(events)
        assert events.time is not None
        if batch.time is None:
            end = np.searchsorted(events.user, batch.users + 1)
        else:
            end = first_at(events.user, events.time, batch.users, batch.time)
        start = np.maximum(np.searchsorted(events.user, batch.users), end - self._rules.context)

        # Only the events that are in some context are kept.
        edges = np.bincount(start, minlength=len(events) + 1) - np.bincount(end, minlength=len(events) + 1)
        kept = np.flatnonzero(np.cumsum(edges))
        return Contexts(
            events.item[kept], events.time[kept], np.searchsorted(kept, start), np.searchsorted(kept, end)
        )


def popularity(shard: Shard) -> tuple[Ints, int]:
    """Return each item's distinct recent users, and the number of all recent users."""
    events = _NO_EVENTS if shard.events is None else shard.events
    keys = pair_keys(events.user, events.item)
    if shard.rules.popular_during and events.time is not None:
        start, end = shard.rules.popular_during
        keys = keys[(events.time >= start) & (events.time < end)]
    keys.sort()
    keys = keys[starts_run(keys)]
    users_by_item = np.bincount(keys.astype(np.int32)).astype(np.int32)
    return users_by_item, int(starts_run(keys >> 32).sum())


def in_time_order(events: Events) -> Events:
    """Sort by user and time. At one moment, sort by item, so that the order of the log's rows does not matter."""
    assert events.time is not None
    order = order_within(events.user, events.time)
    is_new_moment = starts_run(events.user[order], events.time[order])
    if not is_new_moment.all():
        order = order[stable_order(np.cumsum(is_new_moment), events.item[order])]
    return events[order]


def first_at(user: Ints, time: Ints, asked_user: Ints, asked_time: Ints) -> Ints:
    """Among rows sorted by user and time, return where each asked user's rows reach the asked time."""
    times, rank = np.unique(asked_time, return_inverse=True)
    row_keys = pair_keys(user, np.searchsorted(times, time, "right"))
    return np.searchsorted(row_keys, pair_keys(asked_user, rank + 1))


def incidence(sets: Pairs, items: int) -> "csr_array":
    """Return a matrix with a row per set, which holds 1 for each of its items."""
    from scipy.sparse import csr_array

    ones = np.ones(len(sets), dtype=np.int32)
    return csr_array((ones, sets.item, sets.starts), shape=(sets.requests, items))


def _where(events: Events, is_kept: Bools) -> Events:
    return events if is_kept.all() else events[is_kept]
