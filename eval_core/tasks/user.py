"""A list per user, made at the cutoff and judged by the whole window."""

from dataclasses import replace

import numpy as np

from eval_core.common.arrays import Ints, runs, stable_order
from eval_core.common.ids import Vocabulary
from eval_core.ranking.batch import Batch, Slates
from eval_core.ranking.pairs import Pairs, pair_keys
from eval_core.ranking.seen import Seen
from eval_core.tasks.causes import RELEVANCE, SEEN
from eval_core.tasks.history import History
from eval_core.tasks.shard import Cut, Graded, Shard, Task


def cut_given(shard: Shard, time: Ints | None = None) -> Cut:
    """Make a request of each user, or of each unit if the rows have one. Units are numbered user by user."""
    history, graded, user, request_ids = History(shard), shard.graded, None, None
    request, requests = graded.user, len(shard.user_ids)
    if graded.unit is not None and shard.request_ids is not None:
        request = graded.unit - (first := int(graded.unit.min()) if len(graded) else 0)
        requests = int(request.max(initial=-1)) + 1
        user, request_ids = np.empty(requests, dtype=np.int32), shard.request_ids.slice(first, requests)
        user[request] = graded.user
    pairs, graded = _strongest(request, graded, requests)

    is_positive, is_seen = graded.grade > 0, history.seen.holds(graded.user, graded.item)
    is_relevant = is_positive & ~is_seen
    rows = np.flatnonzero(is_relevant)
    relevant = graded if len(rows) == len(graded) else graded[rows]
    batch = Batch(
        user_ids=shard.user_ids if user is None else shard.user_ids.gather(user),
        relevant=pairs if relevant is graded else pairs[rows],
        grade=relevant.grade,
        seen=Seen.of(history.seen, user),
        catalogue=shard.catalogue,
        request_ids=request_ids,
        user=user,
        time=time,
        day=history.day_of(relevant.time),
        is_repeat=history.had_touched(relevant.user, relevant.item),
        impressions=shard.impressions,
    )
    counts = {
        "relevance_rows_merged": len(shard.graded) - len(graded),
        "pairs_not_relevant": len(graded) - int(np.count_nonzero(is_positive)),
        "positive_pairs": int(np.count_nonzero(is_positive)),
    }
    if shard.events is not None:
        counts["relevant_pairs_seen"] = int((is_positive & is_seen).sum())
    if user is not None:
        counts["requests_with_nothing_relevant"] = int((~batch.is_scored).sum())
    if shard.rules.only_shown:
        differs = (graded.grade[1:] != graded.grade[:-1]) & (pairs.request[1:] == pairs.request[:-1])
        has_choice = np.bincount(pairs.request[1:][differs], minlength=requests) > 0
        counts["requests_without_choice"] = int((batch.is_scored & ~has_choice).sum())
        order = (
            np.broadcast_to(0.0, len(pairs)) if graded.position is None else -graded.position.astype(float)
        )
        return Cut(history.described(replace(batch, shown=Slates(pairs, order))), counts)

    is_asked = batch.is_scored.copy()
    if shard.impressions is not None:
        is_asked[Vocabulary(shard.user_ids).encode(shard.impressions["user"])] = True
    batch = history.described(replace(batch, not_relevant=pairs[~is_positive & ~is_seen]))
    return Cut(batch if is_asked.all() else batch.of_requests(np.flatnonzero(is_asked)), counts)


def _strongest(request: Ints, graded: Graded, requests: int) -> tuple[Pairs, Graded]:
    """Return the distinct pairs in order, each with its highest grade and its best position."""
    keys = pair_keys(request, graded.item)
    if (keys[1:] > keys[:-1]).all():
        return Pairs(request, graded.item, requests), graded
    order = stable_order(request, graded.item)
    request, graded = request[order], graded[order]
    first, _ = runs(request, graded.item)
    if len(first) < len(graded):
        position = None if graded.position is None else np.minimum.reduceat(graded.position, first)
        request, graded = (
            request[first],
            replace(graded[first], grade=np.maximum.reduceat(graded.grade, first), position=position),
        )
    return Pairs(request, graded.item, requests), graded


USER = Task(
    name="user",
    cut=cut_given,
    unit="user",
    baselines=("popular",),
    further_baselines=("repeat",),
    keys=("user",),
    forms="lists by user, factors or a function",
    causes=(RELEVANCE, SEEN),
)
