"""Is the artifact that will ship the same model as the one that was judged? It has no labels yet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eval_core.common.arrays import Bools, Ints
from eval_core.common.ids import UNKNOWN
from eval_core.configuration.gate import FreshRules
from eval_core.gate.decision import Decision
from eval_core.ranking.batch import pair_keys
from eval_core.ranking.placements import Top

# Where shuffling its users would change less of a model's lists than this, it does no harm and leaves no sign.
_PERSONALISED = 0.2

_BEYOND_SHUFFLED = "overlap beyond shuffled users"
_FAULTS = {
    "users served": "It serves {fresh:,.0f} of the sampled users, not {judged:,.0f}. Check that it is whole.",
    "list length": "It ranks {fresh:,.1f} items a user, not {judged:,.1f}. Check that it is whole.",
    "unknown items": "{fresh:.1%} of its items are not in the log, not {judged:.1%}. Check its item ids.",
    "overlap": "The two share only {fresh:.1%} of a user's first items. Check its id maps.",
    _BEYOND_SHUFFLED: "They share hardly more of a user's first items than two users do. Check its id maps.",
}


@dataclass(frozen=True)
class Profile:
    """What one artifact gives a sample of users."""

    served: Bools
    length: Ints
    unknown: float  # the share of its items that the log lacks
    top: Top
    is_list: bool


@dataclass(frozen=True)
class FreshCheck:
    name: str
    judged: float
    fresh: float
    limit: float
    passed: bool


def compare_profiles(
    judged: Profile, fresh: Profile, depth: int, rules: FreshRules
) -> tuple[FreshCheck, ...]:
    served = float(judged.served.sum())
    # A list is not too short beside factors, which rank everything.
    longest = None if judged.is_list == fresh.is_list else depth
    before, after = (
        float(own.length[own.served].clip(0, longest).sum() / max(1, own.served.sum()))
        for own in (judged, fresh)
    )
    most_unknown = judged.unknown + rules.max_unknown
    return (
        _at_least("users served", served, float(fresh.served.sum()), rules.min_served),
        _at_least("list length", before, after, rules.min_length),
        FreshCheck(
            "unknown items", judged.unknown, fresh.unknown, most_unknown, fresh.unknown <= most_unknown
        ),
        *_overlap_checks(judged.top, fresh.top, judged.served & fresh.served, rules),
    )


def with_fresh_checks(decision: Decision, checks: Sequence[FreshCheck]) -> Decision:
    """A fault in what will ship fails the gate, whatever the judged artifact earned."""
    faults = [
        f"The fresh artifact is unlike the judged one. {_FAULTS[check.name].format(**vars(check))}"
        for check in checks
        if not check.passed
    ]
    if not faults:
        return replace(decision, reasons=(*decision.reasons, "The fresh artifact resembles the judged one."))
    earlier = decision.reasons if decision.verdict == "fail" or decision.leaks else ()
    return replace(
        decision, verdict="fail", reasons=(*earlier, *faults), windows_needed=None, margin_supported=None
    )


def _at_least(name: str, judged: float, fresh: float, share: float) -> FreshCheck:
    limit = share * judged
    return FreshCheck(name, judged, fresh, limit, fresh >= limit or not share)


def _overlap_checks(judged: Top, fresh: Top, in_both: Bools, rules: FreshRules) -> Iterator[FreshCheck]:
    """Each figure is set beside what the judged artifact would get against itself."""
    own, shuffled = _overlap(judged, fresh, in_both)
    yield _at_least("overlap", 1.0, own, rules.min_overlap)
    whole, common = _overlap(judged, judged, in_both)
    if whole - common >= _PERSONALISED:
        yield _at_least(_BEYOND_SHUFFLED, whole - common, own - shuffled, rules.min_personal)


def _overlap(first: Top, second: Top, users: Bools) -> tuple[float, float]:
    """The share of top items that a user has in both, and its expectation if the users were shuffled."""
    rows = [users[top.request] & (top.item != UNKNOWN) for top in (first, second)]
    keys = [
        pair_keys(top.request[own], top.item[own]) for top, own in zip((first, second), rows, strict=True)
    ]
    if not (slots := max(map(len, keys))):
        return 0.0, 0.0
    first_items, second_items = first.item[rows[0]], second.item[rows[1]]
    listed = np.bincount(first_items, minlength=second_items.max(initial=0) + 1)
    return len(np.intersect1d(keys[0], keys[1])) / slots, float(
        listed[second_items].sum() / users.sum() / slots
    )
