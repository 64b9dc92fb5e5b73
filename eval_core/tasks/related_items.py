"""Items that go with one item, as in "bought together" on its page."""

import numpy as np

from eval_core.common.arrays import order_within, ranges, runs, stable_order, starts_run
from eval_core.common.hashes import hash_ids, request_ids, splitmix64
from eval_core.ranking.batch import Batch
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.seen import Seen
from eval_core.tasks.causes import RELEVANCE, Cause
from eval_core.tasks.history import History, incidence
from eval_core.tasks.shard import Cut, Shard, Task


def cut_baskets(shard: Shard) -> Cut:
    """Make a request of each item of a basket with two or more. The basket's other items are relevant."""
    history, rules, rows = History(shard), shard.rules, shard.graded[shard.graded.grade > 0]
    assert rows.unit is not None
    rows = rows[order_within(rows.user, rows.unit)]
    assert rows.unit is not None
    basket = np.cumsum(starts_run(rows.user, rows.unit), dtype=np.int64)
    rows, (_, size) = rows[stable_order(basket, rows.item)], runs(basket)
    fits = (size > 1) & (size <= rules.max_basket)
    counts = {
        "pairs_not_relevant": len(shard.graded) - len(rows),
        "positive_pairs": len(rows),
        "baskets": len(size),
        "baskets_of_one": int((size == 1).sum()),
        "baskets_too_large": int((size > rules.max_basket).sum()),
    }

    seeds, size = rows[np.repeat(fits, size)], size[fits]
    assert seeds.unit is not None
    requests = np.arange(len(seeds), dtype=np.int32)
    request, other = (
        np.repeat(requests, np.repeat(size - 1, size)),
        ranges(np.repeat(np.cumsum(size) - size, size), np.repeat(size - 1, size)),
    )
    other += other >= request  # past the seed itself
    is_repeat, day = history.had_touched(seeds.user, seeds.item), history.day_of(seeds.time)
    own_seed = Pairs(requests, seeds.item, len(seeds))
    baskets = splitmix64(hash_ids(shard.user_ids, rules.salt)[seeds.user], seeds.unit)
    batch = Batch(
        user_ids=shard.user_ids.gather(seeds.user),
        relevant=Pairs(request, seeds.item[other], len(seeds)),
        grade=seeds.grade[other],
        seen=Seen.of(own_seed),
        catalogue=shard.catalogue,
        request_ids=request_ids(baskets, shard.catalogue.id_hashes[seeds.item].view(np.int64)),
        user=seeds.user,
        day=None if day is None else day[other],
        is_repeat=None if is_repeat is None else is_repeat[other],
        seeds=own_seed,
    )
    cut = Cut(history.described(batch), counts)
    if "together" in rules.baselines:
        events = history.everyone
        session = events.time if events.session is None else events.session
        assert session is not None
        order = order_within(events.user, session)
        basket = np.cumsum(starts_run(events.user[order], session[order])) - 1
        sets = Pairs.of(basket, events.item[order], int(basket.max(initial=-1)) + 1)
        matrix = incidence(sets, len(shard.catalogue.items))[
            (sets.counts > 1) & (sets.counts <= rules.max_basket)
        ]
        cut.tables["together"] = (matrix.T @ matrix).tocsr()
    return cut


_SMALL_BASKETS = Cause(
    name="small baskets",
    count="baskets_of_one",
    remedy=(
        "A basket needs two relevant items. Say which events belong together, with a `session` column under "
        "[log] or a `session_gap` under [evaluation]."
    ),
)
_LARGE_BASKETS = Cause(
    name="large baskets",
    count="baskets_too_large",
    remedy="Raise that setting under [evaluation], or check the `session` column of [log].",
)

RELATED_ITEMS = Task(
    name="related_items",
    cut=cut_baskets,
    unit="basket",
    baselines=("popular", "together"),
    further_baselines=("repeat",),
    keys=("seed",),
    forms="a neighbours table (seed_item_id, item_id, and rank or score), item factors or a function of requests",
    causes=(RELEVANCE, _SMALL_BASKETS, _LARGE_BASKETS),
    small_share=0.05,  # In many shops, most customers buy one item at a time.
)
