"""A user's events as steps: all that they did at one moment."""

import numpy as np

from eval_core.common.arrays import Bools, Ints, order_within, runs, stable_order, starts_run
from eval_core.ranking.pairs import Pairs, pair_keys
from eval_core.ranking.seen import Seen
from eval_core.tasks.history import first_at, in_time_order
from eval_core.tasks.shard import Events


class UserSteps:
    """The steps of some events, numbered by user and then by time."""

    def __init__(self, events: Events, *, finds_reloads: bool) -> None:
        events = in_time_order(events)
        assert events.time is not None
        is_first = starts_run(events.user, events.time)
        step = np.cumsum(is_first) - 1
        self.user = events.user[is_first]
        self.time = events.time[is_first]
        self.items = Pairs.of(step, events.item, len(self))
        marked = slice(None) if events.makes_seen is None else events.makes_seen
        self.makes_seen = Pairs.of(step[marked], events.item[marked], len(self))
        self.has_context = self._follows_another(events, step)
        self.is_reload = self._is_reload(events, step) if finds_reloads else np.zeros(len(self), dtype=bool)

    def __len__(self) -> int:
        return len(self.user)

    @property
    def is_choice(self) -> Bools:
        """Whether each step follows another, and is no reload of it."""
        return self.has_context & ~self.is_reload

    def touched(self, touches: Pairs, step: Ints, item: Ints, within: int | None = None) -> Bools:
        """Return whether the user had each item in an earlier step, at most `within` before this one."""
        keys = np.sort(np.append(pair_keys(touches.item, touches.request), -1 << 32))
        last_touch = keys[np.searchsorted(keys, pair_keys(item, step)) - 1]
        earlier = last_touch.astype(np.int32)
        found: Bools = (last_touch >> 32 == item) & (self.user[earlier] == self.user[step])
        return found if within is None else found & (self.time[earlier] >= self.time[step] - within)

    def seen_by(self, requests: Ints, within: int | None) -> Seen:
        """Return what the requests at these steps have seen."""
        user = self.user[requests]
        touches = self.makes_seen
        # A touch is seen by the requests from `first` up to `end`.
        first = np.searchsorted(requests, touches.request, "right")
        if within is None:
            end = np.searchsorted(user, self.user, "right")[touches.request]
        else:
            end = first_at(user, self.time[requests], self.user, self.time + within + 1)[touches.request]
        rows = np.flatnonzero(first < end)
        rows = rows[stable_order(touches.item[rows])]
        item, first, end = touches.item[rows], first[rows], end[rows]
        # A user's touches of one item make one spell, for as long as each comes before the last has lapsed.
        is_new = starts_run(item, user[first])
        is_new[1:] |= first[1:] > end[:-1]
        return Seen.of_spells(item[is_new], first[is_new], end[np.roll(is_new, -1)] - 1, len(requests))

    def _follows_another(self, events: Events, step: Ints) -> Bools:
        """Return whether each step follows one of its session, or without sessions one of its user."""
        if events.session is None or not len(events):
            return ~starts_run(self.user)
        order = order_within(events.user, events.session)
        first, size = runs(events.user[order], events.session[order])
        opening_step = np.repeat(np.minimum.reduceat(step[order], first), size)
        later_steps = step[order][step[order] > opening_step]
        return np.bincount(later_steps, minlength=len(self)) > 0

    def _is_reload(self, events: Events, step: Ints) -> Bools:
        """Return whether each step only does again what the step before it did."""
        actions = self.items
        if events.kind is not None:  # Buying what was just viewed is no reload.
            _, action = np.unique(pair_keys(events.item, events.kind), return_inverse=True)
            actions = Pairs.of(step, action.astype(np.int32), len(self))
        is_new = actions.rows_of(actions.request - 1, actions.item) < 0
        does_nothing_new: Bools = np.bincount(actions.request[is_new], minlength=len(self)) == 0
        return self.has_context & does_nothing_new
