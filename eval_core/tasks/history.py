"""What a shard's users did before the cutoff, in the forms that every task needs."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from eval_core.common.arrays import (
    Bools,
    Ints,
    as_indices,
    order_within,
    stable_order,
    starts_run,
)
from eval_core.common.loops import loop
from eval_core.ranking.batch import Batch, Contexts
from eval_core.ranking.pairs import Pairs, Sets, pair_keys
from eval_core.tasks.shard import DAY, Events, Rules, Shard

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NO_EVENTS = Events(np.empty(0, dtype=np.int32), np.empty(0, dtype=np.int32))
# What an event can mean for its item. The sum rides in the low bits of the item's code.
_TOUCHED, _SEEN, _RECENT = 1, 2, 4
_MEANING_BITS = 3


class History:
    """A shard's events before the cutoff."""

    def __init__(self, shard: Shard) -> None:
        self._rules = shard.rules
        self._users = len(shard.user_ids)
        self._codes = len(shard.catalogue.items)
        self._last_events = shard.last_events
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

    @property
    def seen(self) -> Sets:
        """By user, the items that leave a request at the cutoff."""
        return self._summary.seen

    @property
    def popularity(self) -> Ints:
        """Each item's distinct recent users."""
        return self._summary.popularity

    @property
    def recent_users(self) -> int:
        return int(np.count_nonzero(self._summary.recent_items))

    @cached_property
    def _summary(self) -> "_Summary":
        events = without_times(self._events, self._rules)
        meanings = np.full(len(events), _TOUCHED, dtype=np.uint8)
        meanings += _RECENT if events.is_recent is None else _RECENT * events.is_recent.view(np.uint8)
        if self._rules.excludes_seen:
            meanings += _SEEN if events.makes_seen is None else _SEEN * events.makes_seen.view(np.uint8)
        if self._rules.cutoff is not None and self._events.time is not None:
            meanings *= self._events.time < self._rules.cutoff
        items_with_meanings = as_indices(events.item) << _MEANING_BITS
        items_with_meanings |= meanings
        users = max(self._users, int(events.user.max(initial=0)) + 1)
        return _summarise(Sets.of(events.user, items_with_meanings, users), self._users, self._codes)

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
        batch = replace(batch, history_items=self._summary.touched_items[batch.users])
        if self._rules.cutoff is not None and self._last_events is not None:
            batch = replace(batch, idle=self._rules.cutoff - self._last_events[batch.users])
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


class _Summary(NamedTuple):
    touched_items: Ints  # by user: how many distinct ones
    recent_items: Ints
    seen: Sets
    popularity: Ints


@loop
def _summarise(events: Sets, asked: int, codes: int) -> _Summary:
    """Count each user's item once for each thing that their events on it mean."""
    users = len(events.starts) - 1
    touched_items = np.zeros(users, np.int64)
    recent_items = np.zeros(users, np.int64)
    seen_starts = np.zeros(users + 1, np.int64)
    seen_items = np.empty(len(events.item), np.uint32)
    popularity = np.zeros(codes, np.int32)
    meant = np.zeros(codes, np.uint8)  # by item: what this user's events so far meant
    seen_rows = 0
    for user in range(users):
        of_user = events.item[events.starts[user] : events.starts[user + 1]]
        touched = recent = 0
        for event in of_user:
            item = np.uint32(event >> _MEANING_BITS)
            news = int(event) & (_TOUCHED + _SEEN + _RECENT) & ~int(meant[item])
            meant[item] |= news
            touched += news & _TOUCHED != 0
            recent += news & _RECENT != 0
            popularity[item] += news & _RECENT != 0
            seen_items[seen_rows] = item
            seen_rows += news & _SEEN != 0
        for event in of_user:
            meant[event >> _MEANING_BITS] = 0
        touched_items[user] = touched
        recent_items[user] = recent
        seen_starts[user + 1] = seen_rows
    seen = Sets(seen_starts[: asked + 1], seen_items[: seen_starts[asked]])
    return _Summary(touched_items, recent_items, seen, popularity)


def without_times(events: Events, rules: Rules) -> Events:
    """Return the events with the flags `makes_seen` and `is_recent` in place of their times."""
    time = events.time
    if time is None:
        return events
    makes_seen = events.makes_seen
    if rules.seen_since is not None:
        is_late = time >= rules.seen_since
        makes_seen = is_late if makes_seen is None else makes_seen & is_late
    is_recent = None
    if rules.popular_during:
        start, end = rules.popular_during
        is_recent = (time >= start) & (time < end)
    return replace(events, time=None, makes_seen=makes_seen, is_recent=is_recent)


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
