"""A user's next step, given all that they did before it."""

import numpy as np

from eval_core.common.arrays import Bools, Ints, order_within, runs, stable_order, starts_run
from eval_core.common.hashes import hash_ids, request_ids, splitmix64
from eval_core.ranking.batch import Batch
from eval_core.ranking.pairs import Pairs, pair_keys
from eval_core.ranking.seen import Seen
from eval_core.tasks.causes import RELEVANCE, SEEN, Cause
from eval_core.tasks.history import History, first_at, in_time_order, incidence
from eval_core.tasks.shard import Cut, Events, Rules, Shard, Task


class _Steps:
    """A step is a user's events at one moment. Steps are numbered by user, and then by time."""

    def __init__(self, events: Events, rules: Rules) -> None:
        events = in_time_order(events)
        assert events.time is not None
        is_first = starts_run(events.user, events.time)
        step = np.cumsum(is_first) - 1
        self.user, self.time = events.user[is_first], events.time[is_first]
        self.items = Pairs.of(step, events.item, len(self.user))
        marked = slice(None) if events.makes_seen is None else events.makes_seen
        self.makes_seen = Pairs.of(step[marked], events.item[marked], len(self.user))

        self.has_context = ~starts_run(self.user)
        if events.session is not None and len(events):
            order = order_within(events.user, events.session)
            first, size = runs(events.user[order], events.session[order])
            is_later = step[order] > np.repeat(np.minimum.reduceat(step[order], first), size)
            self.has_context = np.bincount(step[order][is_later], minlength=len(self.user)) > 0
        self.is_reload = np.zeros(len(self.user), dtype=bool)
        if rules.repeats_count and not rules.keeps_reloads:
            done = self.items
            if events.kind is not None:  # Buying what was just viewed is no reload.
                actions = np.unique(pair_keys(events.item, events.kind), return_inverse=True)[1]
                done = Pairs.of(step, actions.astype(np.int32), len(self.user))
            is_new = done.rows_of(done.request - 1, done.item) < 0
            self.is_reload = self.has_context & (
                np.bincount(done.request[is_new], minlength=len(self.user)) == 0
            )

    def touched(self, touches: Pairs, step: Ints, item: Ints, within: int | None = None) -> Bools:
        """Return whether the user had each item in an earlier step, at most `within` before this one."""
        keys = np.sort(np.append(pair_keys(touches.item, touches.request), -1 << 32))
        last = keys[np.searchsorted(keys, pair_keys(item, step)) - 1]
        earlier = last.astype(np.int32)
        found: Bools = (last >> 32 == item) & (self.user[earlier] == self.user[step])
        return found if within is None else found & (self.time[earlier] >= self.time[step] - within)

    def seen_by(self, requests: Ints, within: int | None) -> Seen:
        """Return what the requests at these steps have seen."""
        user, touches = self.user[requests], self.makes_seen
        first, end = (
            np.searchsorted(requests, touches.request, "right"),
            np.searchsorted(user, self.user, "right")[touches.request],
        )
        if within is not None:
            end = first_at(user, self.time[requests], self.user, self.time + within + 1)[touches.request]
        rows = np.flatnonzero(first < end)
        rows = rows[stable_order(touches.item[rows])]
        item, first, end = touches.item[rows], first[rows], end[rows]
        # A user's touches of one item make one spell, for as long as each comes before the last has lapsed.
        is_new = starts_run(item, user[first])
        is_new[1:] |= first[1:] > end[:-1]
        return Seen.of_spells(user, item[is_new], first[is_new], end[np.roll(is_new, -1)])


def cut_steps(shard: Shard) -> Cut:
    """Make a request of each step of the window that follows another, or of one such step per user."""
    history, rules, events, rows = History(shard), shard.rules, shard.events, shard.graded
    assert events is not None and rows.unit is not None and rules.cutoff is not None
    steps = _Steps(
        events if "follows" in rules.baselines else events[events.user < len(shard.user_ids)], rules
    )
    in_window, follows = steps.time >= rules.cutoff, steps.has_context & ~steps.is_reload

    # Every event of the window is graded, so its steps are those of the grades, in the same order.
    order = order_within(rows.user, rows.unit)
    step = np.flatnonzero(in_window & (steps.user < len(shard.user_ids)))[
        np.cumsum(starts_run(rows.user[order], rows.unit[order])) - 1
    ]
    rows = rows[order[stable_order(step, rows.item[order])]]
    is_positive = rows.grade > 0
    is_seen = steps.touched(steps.makes_seen, step, rows.item, rules.seen_within) & rules.excludes_seen
    is_relevant = is_positive & ~is_seen & follows[step]
    requests = possible = np.unique(step[is_relevant])
    streams = hash_ids(shard.user_ids, rules.salt)
    if not rules.all_requests:
        user = steps.user[possible]
        lots = splitmix64(splitmix64(streams[user], steps.time[possible]), np.ones_like(user))
        requests = possible[order_within(user, lots)[runs(user)[0]]]
        is_relevant &= np.isin(step, requests, kind="table")
    counts = {
        "pairs_not_relevant": int((~is_positive).sum()),
        "positive_pairs": int(is_positive.sum()),
        "relevant_pairs_seen": int((is_positive & is_seen).sum()),
        "steps": int(in_window.sum()),
        "steps_without_context": int((in_window & ~steps.has_context).sum()),
        "steps_reloaded": int((in_window & steps.is_reload).sum()),
        "steps_with_nothing_relevant": int((in_window & follows).sum()) - len(possible),
        "steps_not_drawn": len(possible) - len(requests),
    }

    rows, step, user, time = rows[is_relevant], step[is_relevant], steps.user[requests], steps.time[requests]
    excludes = rules.excludes_seen and len(requests)
    batch = Batch(
        user_ids=shard.user_ids.gather(user),
        relevant=Pairs(np.searchsorted(requests, step).astype(np.int32), rows.item, len(requests)),
        grade=rows.grade,
        seen=steps.seen_by(requests, rules.seen_within) if excludes else Seen.of(Pairs.none(len(requests))),
        catalogue=shard.catalogue,
        request_ids=request_ids(streams[user], time),
        user=user,
        time=time,
        day=history.day_of(rows.unit),
        is_repeat=steps.touched(steps.items, step, rows.item) if rules.repeats_count else None,
        seeds=steps.items.of_requests(requests - 1)[0],
    )
    cut = Cut(history.described(batch), counts)
    if "follows" in rules.baselines:
        fits = steps.items.counts <= rules.max_basket
        later, matrix = (
            np.flatnonzero(follows & ~in_window & fits & np.roll(fits, 1)),
            incidence(steps.items, len(shard.catalogue.items)),
        )
        cut.tables["follows"] = (matrix[later - 1].T @ matrix[later]).tocsr()
    return cut


_NO_CONTEXT = Cause(
    name="users or sessions with a single step",
    count="steps_without_context",
    remedy=(
        "If a session is one moment, as an invoice is, remove the `session` column from [log]. Otherwise "
        "lengthen any `session_gap`, and check that the log's times are fine enough to order events."
    ),
)
_RELOADS = Cause(
    name="reloads",
    count="steps_reloaded",
    remedy='If such repeats are real choices, set `reloads` to "keep" under [evaluation].',
)

NEXT_ITEM = Task(
    name="next_item",
    cut=cut_steps,
    unit="step",
    baselines=("popular", "follows"),
    further_baselines=("repeat",),
    keys=("request", "user", "seed"),
    forms="lists by request or by user, a neighbours table, factors or a function",
    causes=(RELEVANCE, _NO_CONTEXT, SEEN, _RELOADS),
)
