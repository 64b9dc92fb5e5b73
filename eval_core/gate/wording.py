"""A check's figures in words."""

from eval_core.gate.checks import CheckResult


def describe(result: CheckResult, bound: str = "") -> str:
    values = f"{result.candidate:.4g} against {result.baseline:.4g}"
    if result.change is None:
        return f"{result.label} is {values}"
    return f"{result.label} is {_change(result.change)}{bound and f' ({bound})'}: {values}"


def why_passed(result: CheckResult) -> str:
    if result.identical:
        return f"{result.label}: every user's list is the same."
    if not result.baseline:
        return f"{describe(result)}."
    if (least := result.as_change(result.low)) > 0:
        return f"{describe(result, f'at least {least:,.1%}')}."
    return f"{describe(result, f'at worst {_change(least)}')}. That is within the {percent(result.margin)} margin."


def why_failed(result: CheckResult) -> str:
    bound = f"at least {-result.as_change(result.high):.1%}"
    return (
        f"{describe(result, bound)}. That is clearly a loss of more than the {percent(result.margin)} margin."
    )


def why_unsettled(result: CheckResult, min_users: int) -> str:
    if result.users < min_users:
        return f"{describe(result)}. `min_users` asks for {min_users:,} users, and it has {result.users:,}."
    bound = f"at worst {_change(result.as_change(result.low))}" if result.baseline else ""
    return f"{describe(result, bound)}. A loss of more than the {percent(result.margin)} margin is not ruled out."


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def _change(share: float) -> str:
    return f"{abs(share):,.1%} {'worse' if share < 0 else 'better'}"
