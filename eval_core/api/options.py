"""What a call of `compare` measures. A `Split` has defaults, and each call may override them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from eval_core.engine.scoring import Plan
from eval_core.errors import InputError
from eval_core.metrics.names import DEFAULT_METRICS, Metric, parse_metrics
from eval_core.ranking.candidates import parse_samplings
from eval_core.stats.summaries import Average

Metrics = Iterable[str | Metric]


@dataclass(frozen=True, kw_only=True)
class Options:
    metrics: Metrics = DEFAULT_METRICS
    sampled: Iterable[str] = ()
    seed: int = 0
    average: Average = "user"
    baselines: bool | Iterable[str] = False
    fallback: Any = None
    segments: bool = False
    item_segments: tuple[str, ...] = ()
    finds_leaks: bool = False

    def overridden(self, **given: Any) -> "Options":
        """Return these options, with each one that is given and is not None."""
        return replace(self, **{name: value for name, value in given.items() if value is not None})

    def plan(self) -> Plan:
        if self.average not in ("user", "request"):
            raise InputError(f"average cannot be {self.average!r}. Choose 'user' or 'request'.")
        return Plan(
            metrics=parse_metrics(self.metrics),
            samplings=parse_samplings(self.sampled),
            seed=self.seed,
            average=self.average,
            segments_users=self.segments,
            segments_items=self.segments,
            finds_leaks=self.finds_leaks,
            item_attributes=self.item_segments,
        )
