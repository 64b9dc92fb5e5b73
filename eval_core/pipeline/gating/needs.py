"""The metrics and segments that `[gate]` asks about."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from eval_core.configuration import Configuration
from eval_core.configuration.gate import GateRules, Guard
from eval_core.errors import InputError, suggestion
from eval_core.metrics import Metric, RankingMetric
from eval_core.metrics.segments import ALL, FAMILIARITY, ITEM_SEGMENTS, POPULARITY, is_item_segment

_DEEPEST_DIGEST = 1000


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
        return min(Metric.parse(self.metric).k or _DEEPEST_DIGEST, _DEEPEST_DIGEST)

    @property
    def stored_under(self) -> str:
        """The segment whose rows hold its values. A group of users is a subset of the rows of `all`."""
        return self.segment if is_item_segment(self.segment) else ALL


@dataclass(frozen=True)
class Needs:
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
    def metrics(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(question.metric for question in (self.main, *self.guards)))

    @property
    def item_segments(self) -> set[str]:
        return {question.stored_under for question in self.guards} - {ALL}

    @property
    def reads_item_attributes(self) -> bool:
        """Whether some value depends on [items], through a metric's weight or a guard's segment."""
        by_attribute = self.item_segments - set(ITEM_SEGMENTS)
        return bool(by_attribute) or any(Metric.parse(name).attributes for name in self.metrics)

    def narrow(self, configuration: Configuration, baselines: Sequence[str]) -> Configuration:
        """Return the configuration less whatever it measures that the gate does not ask about."""
        evaluation = configuration.evaluation.model_copy(
            update={
                "metrics": self.metrics,
                "sampled": (),
                "beyond_accuracy": False,
                "baselines": tuple(baselines),
            }
        )
        segments = configuration.segments.model_copy(
            update={"attributes": None, "enabled": bool(self.item_segments)}
        )
        return configuration.model_copy(update={"evaluation": evaluation, "segments": segments, "models": {}})


def _question(guard: Guard, rules: GateRules) -> Question:
    metric, segment = Metric.parse(guard.metric), guard.segment
    if not metric.is_share:
        nearest = f"ndcg@{metric.k}" if metric.k else "ndcg"
        raise InputError(
            f"[gate] needs metrics from 0 to 1 where higher is better, and {metric} is none. "
            f"Did you mean '{nearest}'?"
        )
    if segment.partition("=")[0] in (POPULARITY, FAMILIARITY) and segment not in ITEM_SEGMENTS:
        raise InputError(
            f"[gate] guards the segment '{segment}', which does not exist. {suggestion(segment, ITEM_SEGMENTS)}"
        )
    return Question(str(metric), segment, rules.margin_of(guard), guard.margin is not None)
