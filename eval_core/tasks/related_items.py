"""Items that go with one item, as in "bought together" on its page."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from eval_core.common.arrays import Ints, order_within, ranges, runs, starts_run
from eval_core.common.hashes import hash_ids, request_ids, splitmix64
from eval_core.ranking.batch import Batch
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.seen import Seen
from eval_core.tasks.baselines import SeedCounts
from eval_core.tasks.causes import ELIGIBILITY, RELEVANCE, Cause
from eval_core.tasks.history import History, incidence
from eval_core.tasks.outcomes import with_outcomes_apart
from eval_core.tasks.shard import Cut, Shard
from eval_core.tasks.task import Count, Task

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A basket of n items makes n × (n − 1) pairs, so a larger one is left out.
MaxBasket = Annotated[int, Field(ge=2, le=20_000)]
MAX_BASKET = 2000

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
    remedy="Raise `max_basket` under [evaluation], or check the `session` column of [log].",
)
_COUNTS = {
    "baskets": Count("{baskets|basket} {fall|falls} in the window"),
    "baskets_of_one": Count("{baskets|basket} {hold|holds} only one item and {are|is} not scored", "baskets"),
    "baskets_too_large": Count(
        "{baskets|basket} {hold|holds} more than `max_basket` items and {are|is} not scored",
        "baskets",
        "fault",
    ),
}


class RelatedItems(Task):
    name = "related_items"
    title = "Items that go with an item"
    forms = "a neighbours table (seed_item_id, item_id, and rank or score), item factors or a function of requests"
    counts = _COUNTS
    causes = (RELEVANCE, _SMALL_BASKETS, _LARGE_BASKETS, ELIGIBILITY)
    small_share = 0.05  # In many shops, most customers buy one item at a time.
    occasion_sql = "session"
    rows_per_grade = 16
    reads_sessions = True
    follows_seen = False
    follows_eligibility = True
    cuts_outcomes = True
    keys = ("seed",)

    max_basket: MaxBasket = MAX_BASKET

    def default_baselines(self, *, repeats_count: bool) -> tuple[str, ...]:
        return ("popular", "together")

    def further_rows_sql(self) -> str:
        return f"4 * least(items, {self.max_basket}) * items"

    def request_times(self, shard: Shard) -> Ints:
        graded = shard.graded
        assert graded.occasion is not None
        assert graded.time is not None
        first, size = runs(graded.user, graded.occasion)
        return np.repeat(np.minimum.reduceat(graded.time, first), size)

    def cut(self, shard: Shard) -> Cut:
        """Make a request of each item of a basket with two or more. The basket's other items are relevant."""
        graded = shard.graded
        assert graded.occasion is not None
        first, rows_of_basket = runs(graded.user, graded.occasion)
        is_positive = graded.grade > 0
        positives = np.add.reduceat(is_positive, first, dtype=np.int64)
        counts = graded.counts | {
            "baskets": int((positives > 0).sum()),
            "baskets_of_one": int((positives == 1).sum()),
            "baskets_too_large": int((positives > self.max_basket).sum()),
        }
        # Items that only an outcome judges are in the basket too, where it has room for them.
        has_room = np.add.reduceat(graded.is_judged, first, dtype=np.int64) <= self.max_basket
        is_member = is_positive | (graded.is_judged & np.repeat(has_room, rows_of_basket))
        size = np.add.reduceat(is_member, first, dtype=np.int64)
        fits = (positives > 0) & (size > 1) & (size <= self.max_basket)
        rows = np.flatnonzero(is_member & np.repeat(fits, rows_of_basket))
        seeds = graded[rows]
        assert seeds.occasion is not None
        request, other = _others_in_basket(size[fits])

        history = shard.derived(History)
        is_repeat = history.had_touched(seeds.user, seeds.item)
        day = history.day_of(seeds.time)
        seed_of_request = Pairs(np.arange(len(seeds), dtype=np.int32), seeds.item, len(seeds))
        basket_hashes = splitmix64(hash_ids(shard.user_ids, shard.rules.salt)[seeds.user], seeds.occasion)
        batch = Batch(
            user_ids=shard.user_ids.gather(seeds.user),
            relevant=Pairs(request, seeds.item[other], len(seeds)),
            grade=seeds.grade[other],
            seen=Seen.of(seed_of_request),
            catalogue=shard.catalogue,
            request_ids=request_ids(basket_hashes, shard.catalogue.id_hashes[seeds.item].view(np.int64)),
            user=seeds.user,
            day=None if day is None else day[other],
            is_repeat=None if is_repeat is None else is_repeat[other],
            seeds=seed_of_request,
            eligible_at=self.request_times(shard)[rows] if shard.catalogue.eligibility else None,
        )
        if seeds.outcomes is not None:
            batch = with_outcomes_apart(batch, seeds.outcomes[other], shard.rules.outcomes)
            batch = batch.of_requests(np.flatnonzero(seeds.grade > 0))
        return Cut(history.added_to(batch), counts)


class Together(SeedCounts):
    name = "together"
    description = "what most often shared a basket"
    task = RelatedItems

    def count(self, shard: Shard, task: Task) -> "csr_array":
        """Count, for each pair of items, the baskets that hold both."""
        assert isinstance(task, RelatedItems)
        events = shard.derived(History).everyone
        session = events.time if events.session is None else events.session
        assert session is not None
        order = order_within(events.user, session)
        basket = np.cumsum(starts_run(events.user[order], session[order])) - 1
        baskets = Pairs.of(basket, events.item[order], int(basket.max(initial=-1)) + 1)
        fits = (baskets.counts > 1) & (baskets.counts <= task.max_basket)
        items = incidence(baskets, len(shard.catalogue.items))[fits]
        return (items.T @ items).tocsr()


def _others_in_basket(size: Ints) -> tuple[Ints, Ints]:
    """Pair each row with every other row of its basket. The baskets lie one after another."""
    others = np.repeat(size - 1, size)
    basket_start = np.repeat(np.cumsum(size) - size, size)
    row = np.repeat(np.arange(len(others), dtype=np.int32), others)
    other = ranges(basket_start, others)
    other += other >= row  # past the row itself
    return row, other
