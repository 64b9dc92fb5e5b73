"""The tasks of a split that a user made, whose truth says what the requests are."""

from dataclasses import replace

import numpy as np

from eval_core.common.arrays import Ints
from eval_core.ranking.candidates import SHOWN_ITEMS
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.seen import Seen
from eval_core.tasks.related_items import RelatedItems
from eval_core.tasks.shard import Cut, Shard
from eval_core.tasks.task import Task
from eval_core.tasks.user import GradedRequests, User, cut_shown


class GivenRequests(User):
    """Each user, or each request id, ranks the catalogue."""

    keys = ("request", "user")
    where_request_ids_come_from = ""


class GivenSlates(GivenRequests):
    """Each user, or each request id, ranks its rows of the truth."""

    candidates = SHOWN_ITEMS
    follows_eligibility = False
    cuts_outcomes = False

    def cut(self, shard: Shard) -> Cut:
        return cut_shown(shard)


class GivenSeeds(RelatedItems):
    """Each seed item ranks the rest of the catalogue. The seeds stand in the place of users."""

    user_column = "seed_item_id"

    def request_times(self, shard: Shard) -> Ints:
        return Task.request_times(self, shard)

    def cut(self, shard: Shard) -> Cut:
        seed = shard.catalogue.items.encode(shard.user_ids)
        is_seed = shard.graded.item == seed[shard.graded.user]
        requests = GradedRequests(replace(shard, graded=shard.graded[~is_seed]))
        seeds = Pairs(np.arange(len(seed), dtype=np.int32), seed, len(seed))
        batch = replace(requests.batch, seen=Seen.of(seeds), seeds=seeds, not_relevant=requests.not_relevant)
        positive_seeds = int((shard.graded.grade[is_seed] > 0).sum())
        counts = requests.counts | {
            "positive_pairs": requests.counts["positive_pairs"] + positive_seeds,
            "relevant_pairs_seen": positive_seeds,
        }
        return Cut(batch.of_requests(np.flatnonzero(batch.is_judged)), counts)
