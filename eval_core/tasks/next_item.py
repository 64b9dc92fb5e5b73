"""A user's next step, given all that they did before it."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from eval_core.common.arrays import Bools, Ints, order_within, runs, starts_run
from eval_core.common.hashes import Bits, hash_ids, request_ids, splitmix64
from eval_core.ranking.batch import Batch
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.seen import Seen
from eval_core.tasks.baselines import SeedCounts
from eval_core.tasks.causes import ELIGIBILITY, RELEVANCE, SEEN, Cause
from eval_core.tasks.history import History, incidence
from eval_core.tasks.outcomes import with_outcomes_apart
from eval_core.tasks.related_items import MAX_BASKET, MaxBasket
from eval_core.tasks.shard import Cut, Rules, Shard
from eval_core.tasks.task import Count, Task
from eval_core.tasks.user_steps import UserSteps

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NO_CONTEXT = Cause(
    name="users or sessions with a single step",
    count="steps_without_context",
    remedy=(
        "If all events of a session have the same time, as on an invoice, remove the `session` column from "
        "[log]. Otherwise lengthen any `session_gap`, and check that the log's times are fine enough to order events."
    ),
)
_RELOADS = Cause(
    name="reloads",
    count="steps_reloaded",
    remedy='If such repeats are real choices, set `reloads` to "keep" under [evaluation].',
)
_COUNTS = {
    "steps": Count("{steps|step} (a user's events at one moment) {fall|falls} in the window"),
    "steps_without_context": Count(
        "{steps|step} {follow|follows} no earlier event and {are|is} not scored", "steps", "routine"
    ),
    "steps_reloaded": Count(
        "{steps|step} only {repeat|repeats} the step before and {are|is} not scored", "steps", "routine"
    ),
    "steps_with_nothing_relevant": Count(
        "{steps|step} {have|has} no relevant item and {are|is} not scored", "steps"
    ),
    "steps_not_drawn": Count(
        "{steps|step} {are|is} not scored, because only one step per user is drawn", "steps"
    ),
}


class NextItem(Task):
    name = "next_item"
    title = "The next item after each step"
    forms = "lists by request or by user, a neighbours table, factors or a function"
    counts = _COUNTS
    causes = (RELEVANCE, _NO_CONTEXT, SEEN, _RELOADS, ELIGIBILITY)
    occasion_sql = "epoch_us(time)"
    rows_per_grade = 16
    reads_sessions = True
    follows_eligibility = True
    cuts_outcomes = True
    keys = ("request", "user", "seed")
    has_contexts = True

    reloads: Literal["drop", "keep"] = "drop"
    max_basket: MaxBasket = MAX_BASKET

    def default_baselines(self, *, repeats_count: bool) -> tuple[str, ...]:
        return ("popular", "follows")

    def reads_kinds(self, rules: Rules) -> bool:
        return rules.repeats_count

    @property
    def variant(self) -> str:
        return self.requests

    @property
    def exported_answers(self) -> str | None:
        if self.requests == "one":
            return None
        return (
            'With requests = "all", the context of a user\'s later request holds the answer to their earlier request. '
            'Set requests = "one", or give the model as a function of requests, which is never shown an answer.'
        )

    def request_times(self, shard: Shard) -> Ints:
        assert shard.graded.occasion is not None
        return shard.graded.occasion

    def steps(self, shard: Shard) -> UserSteps:
        """Return the steps of the users who may have a request, and of all others if `follows` counts them."""
        events = shard.events
        assert events is not None
        if Follows.name not in shard.rules.baselines:
            events = events[events.user < len(shard.user_ids)]
        return UserSteps(events, finds_reloads=shard.rules.repeats_count and self.reloads == "drop")

    def cut(self, shard: Shard) -> Cut:
        """Make a request of each step of the window that follows another, or of one such step per user."""
        rules = shard.rules
        assert rules.cutoff is not None
        steps = shard.derived(self.steps)
        in_window = steps.time >= rules.cutoff
        asked_steps = np.flatnonzero(in_window & (steps.user < len(shard.user_ids)))
        graded = shard.graded
        assert graded.occasion is not None
        # Every event of the window is graded, so the occasions are these steps, in the same order.
        step = asked_steps[np.cumsum(starts_run(graded.user, graded.occasion)) - 1]

        is_positive = graded.grade > 0
        is_seen = steps.touched(steps.makes_seen, step, graded.item, rules.seen_within) & rules.excludes_seen
        is_relevant = graded.is_judged & ~is_seen & steps.is_choice[step]
        is_scored = np.bincount(step[is_relevant & is_positive], minlength=len(steps)) > 0
        requests = np.flatnonzero(is_scored if graded.outcomes is None else np.bincount(step[is_relevant]))
        user_hashes = hash_ids(shard.user_ids, rules.salt)
        if self.requests == "one":
            requests = _one_per_user(requests, is_scored, steps, user_hashes)
            is_relevant &= np.isin(step, requests, kind="table")
        counts = graded.counts | {
            "relevant_pairs_seen": int((is_positive & is_seen).sum()),
            "steps": int(in_window.sum()),
            "steps_without_context": int((in_window & ~steps.has_context).sum()),
            "steps_reloaded": int((in_window & steps.is_reload).sum()),
            "steps_with_nothing_relevant": int((in_window & steps.is_choice & ~is_scored).sum()),
            "steps_not_drawn": int(is_scored.sum() - is_scored[requests].sum()),
        }
        counts |= graded.outcome_count("outcome_pairs_seen", is_seen)

        relevant, step = graded[is_relevant], step[is_relevant]
        user, time = steps.user[requests], steps.time[requests]
        seen = Seen.of(Pairs.none(len(requests)))
        if rules.excludes_seen and len(requests):
            seen = steps.seen_by(requests, rules.seen_within)
        history = shard.derived(History)
        seeds, _ = steps.items.of_requests(requests - 1)
        batch = Batch(
            user_ids=shard.user_ids.gather(user),
            relevant=Pairs(np.cumsum(starts_run(step), dtype=np.int32) - 1, relevant.item, len(requests)),
            grade=relevant.grade,
            seen=seen,
            catalogue=shard.catalogue,
            request_ids=request_ids(user_hashes[user], time),
            user=user,
            time=time,
            day=history.day_of(relevant.occasion),
            is_repeat=steps.touched(steps.items, step, relevant.item) if rules.repeats_count else None,
            seeds=seeds,
            eligible_at=time,
        )
        batch = with_outcomes_apart(batch, relevant.outcomes, rules.outcomes)
        return Cut(history.added_to(batch), counts)


class Follows(SeedCounts):
    name = "follows"
    description = "what most often came next"
    task = NextItem

    def count(self, shard: Shard, task: Task) -> "csr_array":
        """Count, for each item, the items of the step after it."""
        assert isinstance(task, NextItem)
        assert shard.rules.cutoff is not None
        steps = shard.derived(task.steps)
        fits = steps.items.counts <= task.max_basket
        both_fit = fits & np.roll(fits, 1)
        later = np.flatnonzero(steps.is_choice & (steps.time < shard.rules.cutoff) & both_fit)
        items = incidence(steps.items, len(shard.catalogue.items))
        return (items[later - 1].T @ items[later]).tocsr()


def _one_per_user(possible: Ints, is_scored: Bools, steps: UserSteps, user_hashes: Bits) -> Ints:
    """Draw one of each user's possible steps, by a hash of the user and the step's time.

    A step that only an outcome judges is drawn only for a user who has no other, so outcomes change no draw.
    """
    has_scored = np.bincount(steps.user[is_scored], minlength=len(user_hashes)) > 0
    possible = possible[is_scored[possible] | ~has_scored[steps.user[possible]]]
    user = steps.user[possible]
    lots = splitmix64(splitmix64(user_hashes[user], steps.time[possible]), np.ones_like(user))
    first, _ = runs(user)
    return possible[order_within(user, lots)[first]]
