"""A user's events as steps: all that they did at one moment."""

from functools import cached_property

import numpy as np

from eval_core.common.arrays import (
    Bools,
    Indices,
    Ints,
    as_indices,
    order_within,
    runs,
    starts_of,
    starts_run,
)
from eval_core.common.loops import loop
from eval_core.ranking.pairs import Pairs, Sets, pair_keys
from eval_core.ranking.seen import Seen
from eval_core.tasks.history import first_at, in_time_order
from eval_core.tasks.shard import Events

_FOR_EVER = 1 << 62  # microseconds


class UserSteps:
    """The steps of some events, numbered by user and then by time."""

    def __init__(self, events: Events, *, finds_reloads: bool) -> None:
        events = in_time_order(events)
        assert events.time is not None
        is_first = starts_run(events.user, events.time)
        step = np.cumsum(is_first, dtype=np.int32) - 1
        self.user = events.user[is_first]
        self.time = events.time[is_first]
        self.items = self.makes_seen = _distinct(step, events.item, len(self))
        if events.makes_seen is not None:
            self.makes_seen = _distinct(step[events.makes_seen], events.item[events.makes_seen], len(self))
        self.has_context = self._follows_another(events, step)
        self.is_reload = self._is_reload(events, step) if finds_reloads else np.zeros(len(self), dtype=bool)

    def __len__(self) -> int:
        return len(self.user)

    @property
    def is_choice(self) -> Bools:
        """Whether each step follows another, and is no reload of it."""
        return self.has_context & ~self.is_reload

    def touched(self, touches: Pairs, step: Ints, item: Ints, within: int | None = None) -> Bools:
        """Return whether the user had each item in an earlier step, at most `within` before. Steps are in order."""
        since = self.time - (_FOR_EVER if within is None else within)
        codes = int(max(touches.item.max(initial=0), item.max(initial=0))) + 1
        return _were_touched(
            touches.sets, self._first_of_user, self.time, since, step, as_indices(item), codes
        )

    def seen_by(self, requests: Ints, within: int | None) -> Seen:
        """Return what the requests at these steps have seen."""
        # A step's items are seen by the requests from `first` up to `end`.
        first = np.cumsum(np.bincount(requests, minlength=len(self)))
        if within is None:
            end = np.cumsum(np.bincount(self.user[requests], minlength=int(self.user.max()) + 1))[self.user]
        else:
            end = first_at(self.user[requests], self.time[requests], self.user, self.time + within + 1)
        codes = int(self.makes_seen.item.max(initial=0)) + 1
        item, first, last = _spells(self.makes_seen.sets, first, end, codes)
        return Seen(Sets(starts_of(first, len(requests)), item), last)

    @cached_property
    def _first_of_user(self) -> Ints:
        """By step, the first step of its user."""
        return np.repeat(*runs(self.user))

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
        is_new = ~actions.holds(np.maximum(actions.request - 1, 0), actions.item)
        does_nothing_new: Bools = np.bincount(actions.request[is_new], minlength=len(self)) == 0
        return self.has_context & does_nothing_new


def _distinct(step: Ints, item: Ints, steps: int) -> Pairs:
    """Return the distinct pairs among rows that are in order."""
    is_new = starts_run(step, item)
    return Pairs(step, item, steps) if is_new.all() else Pairs(step[is_new], item[is_new], steps)


@loop
def _were_touched(
    touches: Sets,
    first_of_user: Ints,
    time: Ints,
    since: Ints,
    asked_step: Ints,
    asked_item: Indices,
    codes: int,
) -> Bools:
    last_touch = np.zeros(codes, np.int64)  # by item: 1 + the latest step that had it
    answers = np.zeros(len(asked_step), np.bool_)
    row = 0
    for step in range(len(time)):
        while row < len(asked_step) and asked_step[row] == step:
            earlier = last_touch[asked_item[row]] - 1
            answers[row] = earlier >= first_of_user[step] and time[earlier] >= since[step]
            row += 1
        for item in touches.item[touches.starts[step] : touches.starts[step + 1]]:
            last_touch[item] = step + 1
    return answers


@loop
def _spells(touches: Sets, first_of_step: Ints, end_of_step: Ints, codes: int) -> tuple[Indices, Ints, Ints]:
    """Return each spell's item, and its first and last request. A touch before a spell has lapsed prolongs it."""
    items = np.empty(len(touches.item), np.uint32)
    first = np.empty(len(touches.item), np.int64)
    last = np.empty(len(touches.item), np.int64)
    latest_spell = np.zeros(codes, np.int64)  # by item, from 1
    spells = 0
    for step in range(len(first_of_step)):
        if first_of_step[step] >= end_of_step[step]:
            continue
        for item in touches.item[touches.starts[step] : touches.starts[step + 1]]:
            if not latest_spell[item] or last[latest_spell[item] - 1] < first_of_step[step]:
                items[spells] = item
                first[spells] = first_of_step[step]
                spells += 1
                latest_spell[item] = spells
            last[latest_spell[item] - 1] = end_of_step[step] - 1
    return items[:spells], first[:spells], last[:spells]
