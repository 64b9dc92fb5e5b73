"""The gap between two models on one kind of evidence: a metric, or the estimated reward."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from eval_core.common.figures import figure, signed_percent
from eval_core.results import Row
from eval_core.results.bounds import within_bounds
from eval_core.stats.exposure import REWARD
from eval_core.stats.intervals import ROUNDING


@dataclass(frozen=True)
class Gap:
    """One model's value beside another's, with the interval of their difference.

    Attributes:
        evidence: A metric's name, or "estimated reward per request".
        model, versus: The names of the two models.
        value, versus_value: Their values.
        low, high: The 95% interval of `difference`. None for a single user.
        winner: The better model. None if the gap may be noise, or rests on the position curve.
        rests_on_curve: Whether a gap in reward is clear under the default curve, but another curve reverses it.
    """

    evidence: str
    model: str
    versus: str
    value: float
    versus_value: float
    low: float | None
    high: float | None
    winner: str | None
    rests_on_curve: bool = False

    @property
    def difference(self) -> float:
        """`value` less `versus_value`."""
        return self.value - self.versus_value

    @property
    def change(self) -> float | None:
        """`difference` as a share of `versus_value`, unless that is 0."""
        return self.difference / self.versus_value if self.versus_value else None

    @property
    def change_interval(self) -> tuple[float, float] | None:
        """The 95% interval of `change`, cut to the values that `model` could have."""
        if not self.versus_value or self.low is None or self.high is None:
            return None
        low, high = (
            within_bounds(self.evidence, self.versus_value + end) / self.versus_value - 1
            for end in (self.low, self.high)
        )
        return low, high

    def reversed(self) -> "Gap":
        """Return the same gap, seen from the side of `versus`."""
        return replace(
            self,
            model=self.versus,
            versus=self.model,
            value=self.versus_value,
            versus_value=self.value,
            low=None if self.high is None else -self.high,
            high=None if self.low is None else -self.low,
        )

    def __str__(self) -> str:
        opening = f"its {self.evidence} is {figure(self.value)}"
        if abs(self.difference) <= ROUNDING:
            return f"{opening}, the same as that of {self.versus}"
        if self.change is None or self.change_interval is None:
            return f"{opening}, against {figure(self.versus_value)} for {self.versus}"
        side = "above" if self.difference > 0 else "below"
        interval = " to ".join(map(signed_percent, self.change_interval))
        return f"{opening}, {abs(self.change):,.1%} {side} that of {self.versus} (95% interval {interval})"


def both_ways(gaps: Iterable[Gap]) -> list[Gap]:
    """Return each gap as seen from either side."""
    return [side for gap in gaps for side in (gap, gap.reversed())]


def clear_winner(model: str, versus: str, low: float, high: float) -> str | None:
    """Return the model that an interval of `model` less `versus` favours, unless it holds 0."""
    if low > ROUNDING:
        return model
    return versus if high < -ROUNDING else None


def reward_gaps(exposure: Iterable[Row]) -> list[Gap]:
    """Return the gap between each two models that have an estimate in these rows of `exposure`."""
    rows = [row for row in exposure if row["value"] is not None]
    rewards = {row["model"]: row["value"] for row in rows if row["versus"] is None}
    gaps = []
    for row in rows:
        model = row["model"]
        versus = row["versus"]
        if versus is None:
            continue
        winner = clear_winner(model, versus, row["low"], row["high"])
        versus_value = row.get("versus_value", rewards[versus])  # A pooled pair has windows of its own.
        gap = Gap(
            REWARD, model, versus, versus_value + row["value"], versus_value, row["low"], row["high"], winner
        )
        # A flat curve makes every reordering equal, so only a reversal counts against the winner.
        worst_lead = (row.get("curve_low") or 0) if winner == model else -(row.get("curve_high") or 0)
        if winner and worst_lead < -ROUNDING:
            gap = replace(gap, winner=None, rests_on_curve=True)
        gaps.append(gap)
    return gaps
