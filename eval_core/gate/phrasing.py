"""A check's figures in words."""

from eval_core.common.figures import figure, signed_percent
from eval_core.gate.checks import CheckResult

DECLARE_CURVE = (
    "To measure the position curve, shuffle the order of some requests and mark them as `shuffled` in the "
    "impressions. If you know the curve already, set `position_curve` under [impressions]."
)


def describe(result: CheckResult, *, with_bounds: bool = False) -> str:
    """Return how the candidate's value compares with the baseline's, as a sentence without its full stop."""
    values = f"{figure(result.candidate)} against {figure(result.baseline)}"
    if result.change is None:
        return f"The candidate's {result.label} is {values}"
    brackets = f" ({bounds(result)})" if with_bounds else ""
    return f"The candidate's {result.label} is {_change(result.change, result)}{brackets}: {values}"


def bounds(result: CheckResult) -> str:
    """Return the lower and the upper bound of the change, or nothing if the baseline's value is 0."""
    ends = (result.change_low, result.change_high)
    return " to ".join(signed_percent(end) for end in ends if end is not None)


def why_passed(result: CheckResult) -> str:
    if result.identical:
        return f"Both models give every user the same list, so their {result.label} is the same."
    return f"{describe(result, with_bounds=True)}. A {_beyond_margin(result)} is ruled out."


def others_pass(count: int) -> str:
    return "The other check passes too." if count == 1 else f"The other {count:,} checks pass too."


def why_failed(result: CheckResult) -> str:
    return f"{describe(result, with_bounds=True)}. That is clearly a {_beyond_margin(result)}."


def why_unsettled(result: CheckResult, min_users: int) -> str:
    if result.users < min_users:
        return f"{describe(result)}. That rests on {result.users:,} users, and `min_users` asks for {min_users:,}."
    loss = f"A {_beyond_margin(result)} is not ruled out"
    where = " under every position curve, and the real curve is unknown" if result.low > 0 else ""
    return f"{describe(result, with_bounds=True)}. {loss}{where}."


def why_curve_matters(result: CheckResult) -> str:
    changes = [curve.change for curve in result.curves if curve.change is not None] or [0.0]
    return (
        f"{describe(result)}. That assumes the default position curve. Under other curves, from flat to steep, it "
        f"is between {_change(min(changes), result)} and {_change(max(changes), result)}, so the curve would decide."
    )


def describe_conflict(reward: CheckResult) -> str:
    return f"The reward points the other way, though that may be noise. {describe(reward)}."


def why_unbelievable(gain: str, *, has_limit: bool) -> str:
    remedy = " If it does, raise `max_gain` (--max-gain)." if has_limit else ""
    return f"{gain}. That looks like a leak: check that the candidate's training data ends before the date.{remedy}"


def why_believable(gain: str) -> str:
    return (
        f"{gain}. A recipe is given only the history, so that is not a leak unless its code reads other data."
    )


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def _beyond_margin(result: CheckResult) -> str:
    kind = "rise" if result.lower_is_better else "loss"
    return f"{kind} of over {percent(result.margin)}" if result.margin else kind


def _change(share: float, result: CheckResult) -> str:
    if result.lower_is_better:  # "Worse" beside bounds above 0 would puzzle.
        return f"{abs(share):,.1%} {'lower' if share < 0 else 'higher'}"
    return f"{abs(share):,.1%} {'worse' if share < 0 else 'better'}"
