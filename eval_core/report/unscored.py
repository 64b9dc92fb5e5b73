"""The warning that a run scores only a small part of its window's users, with the cause and the remedy."""

from collections.abc import Mapping

import polars as pl

from eval_core.engine.quality import COUNTS, describe_count, quality_rows
from eval_core.report.findings import Row, counted, shared_counts
from eval_core.tasks import TASKS
from eval_core.tasks.causes import Cause
from eval_core.tasks.shard import SMALL_SHARE, Task

_NO_USER = Cause(
    name="events without a user",
    count="rows_without_user",
    remedy="If another column tells visitors apart, name it as the `user` column of [log].",
)


def few_scored_in_run(run: Row, quality: pl.DataFrame) -> str | None:
    """Return the warning for a row of `runs` and its `data_quality`, if one is due."""
    task = TASKS[run.get("task") or "user"]  # Runs from before there were tasks name none.
    return few_scored(task, shared_counts(quality))


def few_scored(task: Task, counts: Mapping[str, int]) -> str | None:
    """Return the warning for the counts of a log and its split, if one is due."""
    scored = counts["users"]
    in_window = scored + counts.get("users_with_nothing_relevant", 0)
    scored_share = scored / in_window
    known_share = _share_with_user(counts)
    few_have_requests = scored_share < task.small_share
    # A slate's user is named by the impressions, whatever the log lacks.
    few_are_known = known_share < SMALL_SHARE and task.unit != "slate"

    if few_have_requests and not (few_are_known and known_share < scored_share):
        opening = f"This scores only {scored:,} of the window's {in_window:,} users ({scored_share:.1%})."
        return f"{opening} {_explain(main_cause(task, counts), counts)}"
    if few_are_known:
        opening = f"This scores only {counted(scored, 'user')}, and leaves out most of the log."
        return f"{opening} {_explain(_NO_USER, counts)}"
    return None


def main_cause(task: Task, counts: Mapping[str, int]) -> Cause:
    """Return the cause that removes the largest share of what reaches it."""

    def share_removed(cause: Cause) -> float:
        _, whole = COUNTS[cause.count]
        return counts.get(cause.count, 0) / (counts.get(whole or "") or 1)

    return max(task.causes, key=share_removed)


def _share_with_user(counts: Mapping[str, int]) -> float:
    """Return the share over all dates, as the store does not keep the times of rows without a user."""
    without_user = counts.get("rows_without_user", 0)
    return 1 - without_user / (without_user + counts["events"]) if without_user else 1.0


def _explain(cause: Cause, counts: Mapping[str, int]) -> str:
    _, whole = COUNTS[cause.count]
    needed = {name: counts.get(name, 0) for name in (cause.count, whole) if name}
    row = quality_rows({None: needed}).filter(name=cause.count).row(0, named=True)
    return f"The main cause is {cause.name}. {describe_count(row)} {cause.remedy}"
