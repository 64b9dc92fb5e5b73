"""A list per user, made at the cutoff and judged by the whole window."""

from dataclasses import replace

import numpy as np

from eval_core.common.arrays import Bools, Floats, Ints, starts_run
from eval_core.common.ids import Vocabulary
from eval_core.common.loops import loop
from eval_core.ranking.batch import Batch, Slates
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.seen import Seen
from eval_core.tasks.causes import ELIGIBILITY, RELEVANCE, SEEN
from eval_core.tasks.history import History
from eval_core.tasks.outcomes import with_outcomes_apart
from eval_core.tasks.shard import Cut, Rules, Shard
from eval_core.tasks.task import Task


class User(Task):
    name = "user"
    title = "A list for each user"
    causes = (RELEVANCE, SEEN, ELIGIBILITY)
    follows_eligibility = True
    asks_at_cutoff = True
    cuts_outcomes = True
    estimates_reward = True

    def default_baselines(self, *, repeats_count: bool) -> tuple[str, ...]:
        return ("popular", "repeat") if repeats_count else ("popular",)

    def reads_times(self, rules: Rules) -> bool:
        return rules.context > 0

    def cut(self, shard: Shard) -> Cut:
        """Make a request of each user who has a relevant item, or impressions for the reward estimate."""
        requests = GradedRequests(shard)
        batch = replace(requests.batch, not_relevant=requests.not_relevant, impressions=shard.impressions)
        batch = shard.derived(History).added_to(batch)
        is_asked = batch.is_judged.copy()
        ungraded_users = 0
        if shard.impressions is not None:
            is_asked[Vocabulary(shard.user_ids).encode(shard.impressions["user"])] = True
            ungraded_users = len(shard.user_ids) - int(starts_run(shard.graded.user).sum())
        if not is_asked.all():
            batch = batch.of_requests(np.flatnonzero(is_asked))
        return Cut(batch, requests.counts, ungraded_users)


def cut_shown(shard: Shard, time: Ints | None = None) -> Cut:
    """Make requests whose graded items are their only candidates. `time` is that of each request."""
    requests = GradedRequests(shard)
    pairs = requests.pairs
    graded = requests.graded
    has_choice = _have_several_grades(pairs.starts, graded.grade.astype(float, copy=False))
    without_choice = int((requests.batch.is_scored & ~has_choice).sum())
    order = np.broadcast_to(0.0, len(pairs)) if graded.position is None else -graded.position.astype(float)
    batch = replace(requests.batch, time=time, shown=Slates(pairs, order))
    counts = requests.counts | {"requests_without_choice": without_choice}
    return Cut(shard.derived(History).added_to(batch), counts)


@loop
def _have_several_grades(starts: Ints, grade: Floats) -> Bools:
    differs = np.zeros(len(starts) - 1, np.bool_)
    for request in range(len(differs)):
        for row in range(starts[request] + 1, starts[request + 1]):
            differs[request] |= grade[np.uint64(row)] != grade[np.uint64(row - 1)]
    return differs


class GradedRequests:
    """A request for each user, or for each occasion if those have ids. Occasions are numbered user by user."""

    def __init__(self, shard: Shard) -> None:
        history = shard.derived(History)
        request = shard.graded.user
        requests = len(shard.user_ids)
        user = request_ids = None
        if shard.graded.occasion is not None and shard.request_ids is not None:
            first = int(shard.graded.occasion.min()) if len(shard.graded) else 0
            request = (shard.graded.occasion - first).astype(np.int32, copy=False)
            requests = int(request.max(initial=-1)) + 1
            request_ids = shard.request_ids.slice(first, requests)
            user = np.empty(requests, dtype=np.int32)
            user[request] = shard.graded.user
        self.graded = shard.graded
        self.pairs = Pairs(request, self.graded.item, requests)

        self._is_seen = Seen(history.seen).holds(self.graded.user, self.graded.item)
        rows = np.flatnonzero(self.graded.is_judged & ~self._is_seen)
        is_whole = len(rows) == len(self.graded)
        relevant = self.graded if is_whole else self.graded[rows]
        batch = Batch(
            user_ids=shard.user_ids if user is None else shard.user_ids.gather(user),
            relevant=self.pairs if is_whole else self.pairs[rows],
            grade=relevant.grade,
            seen=Seen.of(history.seen, user),
            catalogue=shard.catalogue,
            request_ids=request_ids,
            user=user,
            day=history.day_of(relevant.time),
            is_repeat=history.had_touched(relevant.user, relevant.item),
        )
        self.batch = with_outcomes_apart(batch, relevant.outcomes, shard.rules.outcomes)

        self.counts = self.graded.counts | self.graded.outcome_count("outcome_pairs_seen", self._is_seen)
        if shard.events is not None:
            self.counts["relevant_pairs_seen"] = self.counts["positive_pairs"] - len(self.batch.relevant)
        if user is not None:
            self.counts["requests_with_nothing_relevant"] = int((~self.batch.is_scored).sum())

    @property
    def not_relevant(self) -> Pairs:
        """The unseen items that were judged, with grade 0."""
        return self.pairs[(self.graded.grade == 0) & ~self._is_seen]
