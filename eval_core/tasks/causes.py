"""Why a user of the window may be left without a request to score."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Cause:
    name: str  # as in "The main cause is ..."
    count: str  # the count of `data_quality` that it raises
    remedy: str
    effect: str = ""  # follows that count's number, where nobody can be scored


RELEVANCE = Cause(
    name="the relevance rule",
    count="pairs_not_relevant",
    effect="have grade 0",
    remedy=(
        "Let more events count under [relevance], or if the `value` column of [log] is no rating, set it "
        'to "".'
    ),
)
SEEN = Cause(
    name="the setting `seen`",
    count="relevant_pairs_seen",
    effect="were seen before",
    remedy='If users come back to the same items, set `seen` to "keep" under [evaluation].',
)
ELIGIBILITY = Cause(
    name="eligibility",
    count="relevant_pairs_ineligible",
    effect="were not eligible",
    remedy="Check the items, the times and the matched values of the table of eligibility.",
)
