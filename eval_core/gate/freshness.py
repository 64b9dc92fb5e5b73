"""Compare the artifact that will ship with the one that was judged. It has no labels yet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from eval_core.common.arrays import Bools, Floats, Ints
from eval_core.configuration.gate_rules import FreshRules
from eval_core.gate.decision import Decision
from eval_core.ranking.placements import Top

PROFILE_DEPTH = 100
# Where shuffling its users would change less of a model's lists than this, it does no harm and leaves no sign.
_PERSONALISED = 0.2
_LEAST_STEADY_USERS = 1_000
_SHUFFLES = 10

_BEYOND_SHUFFLED = "overlap beyond shuffled users"
_MISMATCHED = "mismatched users"
_FAULTS = {
    "users served": (
        "It serves only {fresh:,.0f} of the {judged:,.0f} sampled active users whom the judged one serves. "
        "Check that it is whole."
    ),
    "list length": (
        "It ranks {fresh:,.1f} items for each user, and the judged one {judged:,.1f}. Check that it is whole."
    ),
    "unknown items": (
        "{fresh:.1%} of its items are not in the log, against {judged:.1%} of the judged one's. Check its item ids."
    ),
    "overlap": "The two share only {fresh:.1%} of a user's first items. Check its id maps.",
    _BEYOND_SHUFFLED: (
        "The two lists of one user are hardly more alike than the lists of two different users. Check its id maps."
    ),
    _MISMATCHED: "About {fresh:.0%} of users seem to have another user's list. Check its map of user ids.",
}


@dataclass(frozen=True)
class Profile:
    """What one artifact gives a sample of users."""

    served: Bools
    length: Ints
    unknown: float  # the share of its items that the log lacks
    top: Top  # down to PROFILE_DEPTH
    is_list: bool


@dataclass(frozen=True)
class Sample:
    """What the log says of each sampled user. For a neighbours table, seed items take the users' place."""

    is_active: Bools  # since the judged date
    steadiness: Ints  # their events before that date, less those since


@dataclass(frozen=True)
class FreshCheck:
    """One figure of both artifacts, and the limit that the fresh one must keep."""

    name: str
    judged: float
    fresh: float
    limit: float
    passed: bool


def compare_profiles(
    judged: Profile, fresh: Profile, depth: int, rules: FreshRules, sample: Sample
) -> tuple[FreshCheck, ...]:
    """Return each check of `[gate.fresh]`. Overlap is taken over each user's first `depth` items."""
    # A later model may rightly drop users who have long been away.
    in_both = np.flatnonzero(judged.served & fresh.served)
    served = float(judged.served[sample.is_active].sum())
    still_served = float(sample.is_active[in_both].sum())
    steadiest_first = in_both[np.argsort(-sample.steadiness[in_both], kind="stable")]
    # A list is not too short beside factors, which rank everything.
    longest = None if judged.is_list == fresh.is_list else depth
    most_unknown = judged.unknown + rules.max_unknown
    return (
        _at_least("users served", served, still_served, rules.min_served),
        _at_least(
            "list length", _mean_length(judged, longest), _mean_length(fresh, longest), rules.min_length
        ),
        FreshCheck(
            "unknown items", judged.unknown, fresh.unknown, most_unknown, fresh.unknown <= most_unknown
        ),
        *_overlap_checks(judged, fresh, steadiest_first, depth, rules),
    )


def with_fresh_checks(decision: Decision, checks: Sequence[FreshCheck]) -> Decision:
    """Fail the decision if what will ship has a fault, whatever the judged artifact earned."""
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


def _mean_length(profile: Profile, longest: int | None) -> float:
    return float(profile.length[profile.served].clip(0, longest).sum() / max(1, profile.served.sum()))


def _at_least(name: str, judged: float, fresh: float, share: float) -> FreshCheck:
    limit = share * judged
    return FreshCheck(name, judged, fresh, limit, fresh >= limit or not share)


def _overlap_checks(
    judged: Profile, fresh: Profile, users: Ints, depth: int, rules: FreshRules
) -> Iterator[FreshCheck]:
    """Yield each figure beside what the judged artifact would get against itself. Steady users come first."""
    first, second = _matrices(judged, fresh, users, depth)
    overlap, shuffled = _overlap(first, second)
    yield _at_least("overlap", 1.0, overlap, rules.min_overlap)
    with_itself, shuffled_with_itself = _overlap(first, first)
    personal = with_itself - shuffled_with_itself
    if personal < _PERSONALISED:
        return
    yield _at_least(_BEYOND_SHUFFLED, personal, overlap - shuffled, rules.min_personal)
    # An honest retrain may give a user with little history, or much that is new, a wholly new list.
    steady = users[: max(_LEAST_STEADY_USERS, len(users) // 4)]
    share = _mismatched(*_matrices(judged, fresh, steady, PROFILE_DEPTH))
    if share is not None:
        yield FreshCheck(_MISMATCHED, 0.0, share, rules.max_mismatched, share <= rules.max_mismatched)


def _matrices(judged: Profile, fresh: Profile, users: Ints, depth: int) -> list[csr_array]:
    """Return for each artifact a users × items matrix, with a 1 for each of a user's first items."""
    tops = [judged.top, fresh.top]
    items = 1 + max(int(top.item.max(initial=0)) for top in tops)
    matrices = []
    for top in tops:
        is_first = (top.item >= 0) & (top.above < depth)
        cells = top.request[is_first], top.item[is_first]
        matrix = csr_array((np.ones(is_first.sum()), cells), shape=(len(judged.served), items))
        matrices.append(matrix.sign()[users])
    return matrices


def _shared(first: csr_array, second: csr_array) -> Floats:
    """Return how many items each user has in both."""
    return np.asarray((first * second).sum(axis=1))


def _shared_with_anyone(first: csr_array, second: csr_array) -> Floats:
    """Return how many items each user's first list shares with the second list of a random user."""
    return np.asarray(first @ second.sum(axis=0) / second.shape[0])


def _overlap(first: csr_array, second: csr_array) -> tuple[float, float]:
    """Return the share of items that a user has in both, and its expectation if the users were shuffled."""
    slots = max(first.nnz, second.nnz)
    if not slots:
        return 0.0, 0.0
    shared = float(_shared(first, second).sum())
    by_chance = float(_shared_with_anyone(first, second).sum())
    return shared / slots, by_chance / slots


def _mismatched(first: csr_array, second: csr_array) -> float | None:
    """Estimate the share of users whose second list is another's. None if shuffling would leave no sign.

    Count the users whose two lists share no more than two users' lists do. Honest drift brings some users
    there, but brings more to one shared item above, so those are taken off. Shuffling all users gives the scale.
    """
    by_chance = np.floor(_shared_with_anyone(first, second))

    def excess(shared: Floats) -> float:
        return float(np.mean(shared <= by_chance) - np.mean(shared == by_chance + 1))

    random = np.random.default_rng(0)
    shuffles = (second[random.permutation(second.shape[0])] for _ in range(_SHUFFLES))
    scale = float(np.mean([excess(_shared(first, shuffle)) for shuffle in shuffles]))
    return min(1.0, max(0.0, excess(_shared(first, second)) / scale)) if scale >= _PERSONALISED else None
