"""The metrics and segments that `[gate]` asks about."""

from dataclasses import dataclass
from typing import Self

from eval_core.configuration import Configuration
from eval_core.configuration.gate import GateRules
from eval_core.errors import InputError, suggestion
from eval_core.metrics.names import Metric
from eval_core.metrics.segments import ALL, ITEM_SEGMENTS, POPULARITY

_DEEPEST_DIGEST = 1000


@dataclass(frozen=True)
class Question:
    """One metric over one segment, and the loss that is allowed."""

    metric: str
    segment: str
    margin: float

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
        return self.segment if self.segment in ITEM_SEGMENTS else ALL


@dataclass(frozen=True)
class Needs:
    main: Question
    guards: tuple[Question, ...]

    @classmethod
    def of(cls, rules: GateRules) -> Self:
        guards = (_question(guard.metric, guard.segment, rules.margin_of(guard)) for guard in rules.guards)
        return cls(_question(rules.metric, ALL, rules.margin), tuple(guards))

    @property
    def metrics(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(question.metric for question in (self.main, *self.guards)))

    @property
    def item_segments(self) -> set[str]:
        return {question.stored_under for question in self.guards} - {ALL}

    def narrow(self, configuration: Configuration) -> Configuration:
        """Return the configuration less whatever it measures that the gate does not ask about."""
        evaluation = configuration.evaluation.model_copy(
            update={"metrics": self.metrics, "sampled": (), "beyond_accuracy": False}
        )
        segments = configuration.segments.model_copy(
            update={"attributes": None, "enabled": bool(self.item_segments)}
        )
        return configuration.model_copy(update={"evaluation": evaluation, "segments": segments, "models": {}})


def _question(name: str, segment: str, margin: float) -> Question:
    metric = Metric.parse(name)
    if not metric.is_share:
        nearest = f"ndcg@{metric.k}" if metric.k else "ndcg"
        raise InputError(
            f"[gate] needs metrics that lie between 0 and 1, and {metric} does not. Did you mean '{nearest}'?"
        )
    if segment.startswith(f"{POPULARITY}=") and segment not in ITEM_SEGMENTS:
        raise InputError(
            f"[gate] guards the segment '{segment}', which does not exist. {suggestion(segment, ITEM_SEGMENTS)}"
        )
    return Question(str(metric), segment, margin)
