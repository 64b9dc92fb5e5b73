"""The gap between two models on one kind of evidence: a metric, or the estimated reward."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from eval_core.results import Row
from eval_core.stats.exposure import REWARD
from eval_core.stats.intervals import ROUNDING


@dataclass(frozen=True)
class Gap:
    """One model's value beside another's, with the interval of their difference."""

    evidence: str  # a metric's name, or REWARD
    model: str
    versus: str
    value: float
    versus_value: float
    low: float | None  # the 95% interval of `difference`; None for a single user
    high: float | None
    winner: str | None  # None if the gap may be noise, or rests on the position curve
    rests_on_curve: bool = False  # a reward is clear under the default curve, and another curve reverses it

    @property
    def difference(self) -> float:
        return self.value - self.versus_value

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
        opening = f"its {self.evidence} is {self.value:.4g}"
        if abs(self.difference) <= ROUNDING:
            return f"{opening}, the same as that of {self.versus}"
        if not self.versus_value or self.low is None or self.high is None:
            return f"{opening}, against {self.versus_value:.4g} for {self.versus}"
        change = self.difference / self.versus_value
        side = "above" if change > 0 else "below"
        interval = f"{self.low / self.versus_value:+,.1%} to {self.high / self.versus_value:+,.1%}"
        return f"{opening}, {abs(change):,.1%} {side} that of {self.versus} (95% interval {interval})"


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
