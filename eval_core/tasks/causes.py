"""Why a user of the window may be left without a request to score."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Cause:
    """A reason why users go unscored, with the count that shows it and its remedy."""

    name: str  # as in "The main cause is ..."
    count: str  # the count of `data_quality` that it raises
    remedy: str


RELEVANCE = Cause(
    name="the relevance rule",
    count="pairs_not_relevant",
    remedy=(
        "Give more kinds of event a grade under [relevance]. If the log's `value` column is not a rating, "
        'set that column to "" under [log].'
    ),
)
SEEN = Cause(
    name="the removal of items that users had seen before",
    count="relevant_pairs_seen",
    remedy='If users come back to the same items, set `seen` to "keep" under [evaluation].',
)
ELIGIBILITY = Cause(
    name="eligibility",
    count="relevant_pairs_ineligible",
    remedy="Check the item ids, the times and the `match` columns of the eligibility table.",
)
