"""The finding that a run scores only a small part of its window's users, with the cause and the remedy."""

from collections.abc import Mapping

from eval_core.engine.quality import describe_count, known_counts
from eval_core.results.findings import FewUsersScored
from eval_core.tasks import Task
from eval_core.tasks.causes import Cause
from eval_core.tasks.shard import SMALL_SHARE

NO_USER = Cause(
    name="events without a user",
    count="rows_without_user",
    remedy="If another column tells visitors apart, name it as the `user` column of [log].",
)


def few_scored(task: Task | type[Task] | None, counts: Mapping[str, int]) -> FewUsersScored | None:
    """Return the finding for the counts of a log and its split, if one is due.

    `task` is None for a stored run whose task is no longer registered, and then no cause can be named.
    """
    scored = counts["users"]
    in_window = scored + counts.get("users_with_nothing_relevant", 0)
    scored_share = scored / in_window
    known_share = _share_with_user(counts)
    few_have_requests = scored_share < (task.small_share if task else SMALL_SHARE)
    # Impressions name their users, whatever the log lacks.
    users_come_from_log = task is None or task.graded_from == "event"
    few_are_known = users_come_from_log and known_share < SMALL_SHARE

    if few_are_known and (known_share < scored_share or not few_have_requests):
        return FewUsersScored(scored=scored, in_window=None, explanation=_explain(NO_USER, task, counts))
    if few_have_requests:
        explanation = _explain(main_cause(task, counts), task, counts) if task else None
        return FewUsersScored(scored=scored, in_window=in_window, explanation=explanation)
    return None


def main_cause(task: Task | type[Task], counts: Mapping[str, int]) -> Cause:
    """Return the cause that removes the largest share of what reaches it."""

    def share_removed(cause: Cause) -> float:
        whole = known_counts(task)[cause.count].out_of
        return counts.get(cause.count, 0) / (counts.get(whole or "") or 1)

    return max(task.causes, key=share_removed)


def _share_with_user(counts: Mapping[str, int]) -> float:
    """Return the share over all dates, as the store does not keep the times of rows without a user."""
    without_user = counts.get("rows_without_user", 0)
    return 1 - without_user / (without_user + counts["events"]) if without_user else 1.0


def _explain(cause: Cause, task: Task | type[Task] | None, counts: Mapping[str, int]) -> str:
    count = known_counts(task)[cause.count]
    evidence = describe_count(counts.get(cause.count, 0), counts.get(count.out_of or ""), count.meaning)
    return f"The main cause is {cause.name}. {evidence} {cause.remedy}"
