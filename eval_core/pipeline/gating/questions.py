"""The metrics and segments that `[gate]` asks about."""

import math
from dataclasses import dataclass, replace
from typing import Self

from eval_core.configuration import Configuration
from eval_core.configuration.gate_rules import GateRules, Guard
from eval_core.engine.scoring import Plan
from eval_core.errors import InputError, suggestion
from eval_core.metrics import Metric, RankingMetric
from eval_core.metrics.names import parse_metrics
from eval_core.metrics.segments import ALL, FAMILIARITY, ITEM_SEGMENTS, POPULARITY, is_item_segment
from eval_core.pipeline.scoring.planning import digest_depth, plan_for
from eval_core.pipeline.scoring.served import position_curve_of


@dataclass(frozen=True)
class Question:
    """One metric over one segment, and the loss that is allowed."""

    metric: str
    segment: str
    margin: float
    has_fixed_margin: bool  # a guard that names its margin

    @property
    def label(self) -> str:
        return self.metric if self.segment == ALL else f"{self.metric} for {self.segment}"

    @property
    def depth(self) -> int:
        """How much of two lists must be equal for them to count as the same."""
        return digest_depth(self.metric)

    @property
    def stored_under(self) -> str:
        """The segment whose rows hold its values. A group of users is a subset of the rows of `all`."""
        return self.segment.lower() if is_item_segment(self.segment) else ALL

    @property
    def is_about_user_group(self) -> bool:
        return self.segment != ALL and not is_item_segment(self.segment)


@dataclass(frozen=True)
class Questions:
    main: Question
    guards: tuple[Question, ...]

    @classmethod
    def of(cls, rules: GateRules) -> Self:
        if not isinstance(Metric.parse(rules.metric), RankingMetric):
            raise InputError(
                f"[gate] has the metric {rules.metric}, which says nothing of relevant items. Make it a guard."
            )
        guards = tuple(_question(guard, rules) for guard in rules.guards)
        return cls(_question(Guard(metric=rules.metric), rules), guards)

    @property
    def all(self) -> tuple[Question, ...]:
        return (self.main, *self.guards)

    def plan(self, configuration: Configuration) -> Plan:
        """Return what must be measured to answer them, and no more."""
        item_segments = sorted({question.stored_under for question in self.all} - {ALL})
        return replace(
            plan_for(configuration, parse_metrics(question.metric for question in self.all)),
            segments_items=bool(item_segments),
            kept_segments=tuple(item_segments),
            position_curve=position_curve_of(configuration),
            is_stored=True,
            digest_depths=tuple(sorted({question.depth for question in self.all})),
        )


def _question(guard: Guard, rules: GateRules) -> Question:
    metric = Metric.parse(guard.metric)
    segment = guard.segment
    if not metric.is_share:
        nearest = f"ndcg@{metric.k}" if metric.k else "ndcg"
        raise InputError(
            f"[gate] needs a metric from 0 to 1 where higher is better, and {metric} {_unfit_because(metric)}. "
            f"Did you mean '{nearest}'?"
        )
    if segment.partition("=")[0] in (POPULARITY, FAMILIARITY) and segment not in ITEM_SEGMENTS:
        raise InputError(
            f"[gate] guards the segment '{segment}', which does not exist. {suggestion(segment, ITEM_SEGMENTS)}"
        )
    return Question(str(metric), segment, rules.margin_of(guard), guard.margin is not None)


def _unfit_because(metric: Metric) -> str:
    low, high = metric.bounds
    if low < 0 or high > 1:
        return "has no upper bound" if high == math.inf else f"runs from {low:g} to {high:g}"
    return "is no mean over users" if metric.higher_is_better else "is not better when it is higher"
