"""A check's figures in words."""

from eval_core.gate.checks import CheckResult

DECLARE_CURVE = (
    "To have the curve measured, shuffle the order of some requests and mark them as `shuffled` in the impressions. "
    "If you know it, give it as `position_curve` under [impressions]."
)


def describe(result: CheckResult, bound: str = "") -> str:
    """Return the change and the two values, with any words on a bound of the change in brackets."""
    values = f"{result.candidate:.4g} against {result.baseline:.4g}"
    if result.change is None:
        return f"{result.label} is {values}"
    brackets = f" ({bound})" if bound else ""
    return f"{result.label} is {_change(result.change, result)}{brackets}: {values}"


def why_passed(result: CheckResult) -> str:
    if result.identical:
        return f"{result.label}: every user's list is the same."
    if not result.baseline:
        return f"{describe(result)}."
    least = result.as_change(result.low)
    if _is_gain(least, result):
        return f"{describe(result, f'at least {abs(least):,.1%}')}."
    bound = f"at worst {_change(least, result)}"
    return f"{describe(result, bound)}. That is within the {percent(result.margin)} margin."


def why_failed(result: CheckResult) -> str:
    bound = f"at least {abs(result.as_change(result.high)):.1%}" if result.baseline else ""
    return f"{describe(result, bound)}. That is clearly a {_beyond_margin(result)}."


def why_unsettled(result: CheckResult, min_users: int) -> str:
    if result.users < min_users:
        return f"{describe(result)}. `min_users` asks for {min_users:,} users, and it has {result.users:,}."
    bound = f"at worst {_change(result.as_change(result.low), result)}" if result.baseline else ""
    loss = f"A {_beyond_margin(result)} is not ruled out"
    where = " under every position curve, and the real one is unknown" if result.low > 0 else ""
    return f"{describe(result, bound)}. {loss}{where}."


def why_curve_matters(result: CheckResult) -> str:
    changes = [curve.change for curve in result.curves if curve.change is not None] or [0.0]
    return (
        f"{describe(result)}, under the default position curve. Under others, from flat to steep, it is from "
        f"{_change(min(changes), result)} to {_change(max(changes), result)}, so the curve would decide."
    )


def describe_conflict(reward: CheckResult) -> str:
    return f"The reward points the other way, though that may be noise: {describe(reward)}."


def why_unbelievable(gain: str, *, has_limit: bool) -> str:
    remedy = " If it does, raise `max_gain` (--max-gain)." if has_limit else ""
    return f"{gain}. Check that the candidate's training data ends before the date.{remedy}"


def why_believable(gain: str) -> str:
    return (
        f"{gain}. That is no leak unless the candidate's code reads more than the history that it was given."
    )


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def _beyond_margin(result: CheckResult) -> str:
    return f"{'rise' if result.lower_is_better else 'loss'} of more than the {percent(result.margin)} margin"


def _is_gain(share: float, result: CheckResult) -> bool:
    return share < 0 if result.lower_is_better else share > 0


def _change(share: float, result: CheckResult) -> str:
    return f"{abs(share):,.1%} {'worse' if _is_gain(-share, result) else 'better'}"
