"""Take the grades of ineligible items out of a shard, before a task cuts it."""

from dataclasses import replace

import numpy as np

from eval_core.tasks.shard import UNGRADED, Shard
from eval_core.tasks.task import Task


def without_ineligible(shard: Shard, task: Task) -> tuple[Shard, dict[str, int]]:
    """Return the shard without the grades of ineligible items, and the counts of what was removed."""
    eligibility = shard.catalogue.eligibility
    if eligibility is None:
        return shard, {}
    graded = shard.graded
    audience = eligibility.audiences(shard.user_ids)[graded.user]
    is_eligible = eligibility.allows(audience, task.request_times(shard), graded.item)
    lost = np.flatnonzero((graded.grade > 0) & ~is_eligible)
    counts = {"positive_pairs": len(lost), "relevant_pairs_ineligible": len(lost)}
    if graded.time is not None:
        was_eligible = eligibility.allows(audience[lost], graded.time[lost], graded.item[lost])
        counts["relevant_pairs_against_eligibility"] = int((~was_eligible).sum())
    counts["pairs_not_relevant"] = int(((graded.grade == 0) & ~is_eligible).sum())
    counts |= graded.outcome_count("outcome_pairs_ineligible", ~is_eligible)
    outcomes = None if graded.outcomes is None else graded.outcomes * is_eligible[:, None]
    graded = replace(graded, grade=np.where(is_eligible, graded.grade, UNGRADED), outcomes=outcomes)
    return replace(shard, graded=graded), counts
