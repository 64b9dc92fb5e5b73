"""The metrics and segments that `[gate]` asks about."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from eval_core.configuration import Configuration
from eval_core.configuration.gate_rules import GateRules, Guard
from eval_core.engine.scoring import Plan
from eval_core.errors import InputError, suggestion
from eval_core.metrics import Metric, RankingMetric, TopMetric
from eval_core.metrics.names import check_outcomes, parse_metrics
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
    lower_is_better: bool
    is_share: bool  # each request's value lies from 0 to 1
    outcome: str | None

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
    def of(cls, rules: GateRules, configuration: Configuration) -> Self:
        metrics = [Metric.parse(name) for name in (rules.metric, *(guard.metric for guard in rules.guards))]
        check_outcomes(metrics, configuration.outcomes, configuration.harms)
        if not isinstance(metrics[0], RankingMetric):
            raise InputError(
                f"[gate] cannot judge by {rules.metric}, which ignores what is relevant. List it under `guards`."
            )
        main, *guards = (
            _question(guard, rules, configuration.harms)
            for guard in (Guard(metric=rules.metric), *rules.guards)
        )
        if main.lower_is_better:
            raise InputError(
                f"[gate] cannot judge by {rules.metric}, on which lower is better. List it under `guards`."
            )
        return cls(main, tuple(guards))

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
            # A reward counts other things than an outcome does, and so must not stand in for one.
            position_curve=None if self.main.outcome else position_curve_of(configuration),
            is_stored=True,
            digest_depths=tuple(sorted({question.depth for question in self.all})),
        )


def _question(guard: Guard, rules: GateRules, harms: Collection[str]) -> Question:
    metric = Metric.parse(guard.metric)
    segment = guard.segment
    if cause := _unfit_because(metric):
        nearest = f"ndcg@{metric.k}" if metric.k else "ndcg"
        raise InputError(f"[gate] cannot judge by {metric}, which {cause}. Did you mean '{nearest}'?")
    if segment.partition("=")[0] in (POPULARITY, FAMILIARITY) and segment not in ITEM_SEGMENTS:
        raise InputError(
            f"[gate] guards the segment '{segment}', which does not exist. {suggestion(segment, ITEM_SEGMENTS)}"
        )
    return Question(
        str(metric),
        segment,
        rules.margin_of(guard),
        has_fixed_margin=guard.margin is not None,
        lower_is_better=not metric.rises_with_quality(harms),
        is_share=metric.is_share,
        outcome=metric.graded_by,
    )


def _unfit_because(metric: Metric) -> str | None:
    if not isinstance(metric, RankingMetric | TopMetric):
        return "is not a mean over users"
    if metric.higher_is_better is None:
        return "has no better direction"
    return (
        "can be negative, while the margin is a share of the baseline's value"
        if metric.bounds[0] < 0
        else None
    )
