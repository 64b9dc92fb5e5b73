"""Findings: what a reader should know before relying on a run's numbers. `str` gives each as a sentence."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, get_args

from eval_core.common.figures import figure, percentage
from eval_core.common.plurals import counted
from eval_core.engine.quality import describe_count
from eval_core.results.gaps import Gap
from eval_core.results.phrases import listed, with_others

# The weightiest comes first.
Level = Literal["fault", "doubt", "routine"]

_ADVICE_IF_MOST = {
    "list_rows_outside_catalogue": " Check that these are item ids, and not the model's own indices."
}


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing to know about a run. `str` gives it as a sentence, and each kind adds the figures behind it."""

    kind: str  # such as "not_above_random"
    level: Level = "fault"  # "fault" needs mending, "doubt" may mislead, and healthy runs have "routine" ones
    model: str | None = None  # None if it concerns every model

    def concerns(self, model: str) -> bool:
        """Return whether the finding bears on one model's numbers.

        Args:
            model: The model's name.
        """
        return self.model in (None, model)

    @classmethod
    def summary(cls, findings: Sequence[Self]) -> str:
        """Return one line for several findings of one kind."""
        first, *others = findings
        if first.model is None:
            return " ".join(map(str, findings))
        return with_others(str(first), [str(finding.model) for finding in others])


class Summary(NamedTuple):
    """All the findings of one kind, in one line."""

    kind: str
    level: Level
    text: str


def one_per_kind(findings: Iterable[Finding]) -> list[Summary]:
    """Return a line for each kind among the findings, at the level of its weightiest."""
    by_kind: dict[tuple[str, type[Finding]], list[Finding]] = defaultdict(list)
    for finding in findings:
        by_kind[finding.kind, type(finding)].append(finding)
    summaries = []
    for (kind, finding_class), alike in by_kind.items():
        level = min((finding.level for finding in alike), key=get_args(Level).index)
        summaries.append(Summary(kind, level, finding_class.summary(alike)))
    return summaries


@dataclass(frozen=True, kw_only=True)
class FewUsersScored(Finding):
    """Most of the window's users, or most of the log's rows, are left out."""

    kind: str = "few_users_scored"
    scored: int
    in_window: int | None  # None if most rows of the log have no user, so that nobody knows
    explanation: str | None  # the main cause and its remedy

    def __str__(self) -> str:
        if self.in_window is None:
            opening = (
                f"Most of the log is left out, so the scores rest on only {counted(self.scored, 'user')}."
            )
        else:
            share = percentage(self.scored, self.in_window)
            opening = (
                f"The scores rest on only {self.scored:,} of the window's {self.in_window:,} users ({share})."
            )
        return f"{opening} {self.explanation}" if self.explanation else opening


@dataclass(frozen=True, kw_only=True)
class Refused(Finding):
    """A model was not scored. The cause may quote a user's id, so it stays in the run's record."""

    kind: str = "refused"
    model: str

    def __str__(self) -> str:
        return f"{self.model} was refused, so it has no scores."


@dataclass(frozen=True, kw_only=True)
class StepInHits(Finding):
    """A model's hit rate has a step between two days of the window, as training on the first ones leaves."""

    model: str
    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, kw_only=True)
class SuspectedLeak(StepInHits):
    """A step in the hits of a model that could have seen the window."""

    kind: str = "suspected_leak"


@dataclass(frozen=True, kw_only=True)
class StepOfRecipe(StepInHits):
    """A step in the hits of a recipe, which was given only the history."""

    kind: str = "step_of_recipe"
    level: Level = "doubt"


@dataclass(frozen=True, kw_only=True)
class IncompleteWindow(Finding):
    """The log does not hold the whole window, so the values may still change."""

    kind: str = "incomplete_window"
    because: str

    def __str__(self) -> str:
        return f"Provisional: the window is incomplete, as {self.because}."


@dataclass(frozen=True, kw_only=True)
class NoValue(Finding):
    """No model has a value of a metric that was asked for."""

    kind: str = "no_value"
    metric: str
    needs_probabilities: bool
    outcome: str | None = None

    def __str__(self) -> str:
        cause = (
            "No request has what that metric needs, such as a weight, two listed items, or an item that is not "
            "relevant."
        )
        if self.outcome:
            cause = (
                f"No request has a relevant item of '{self.outcome}'. Check its rule, and the setting `seen`."
            )
        if self.needs_probabilities:
            cause = "It needs a score from 0 to 1 for every item. Convert logits to probabilities."
        return f"{self.metric} has no value. {cause}"


@dataclass(frozen=True, kw_only=True)
class NotAboveRandom(Finding):
    """A model is not clearly above the baseline `random` on the main metric."""

    kind: str = "not_above_random"
    model: str
    metric: str
    value: float
    random_value: float

    def __str__(self) -> str:
        return (
            f"{self.model} is not clearly above random on {self.metric}: {figure(self.value)} against "
            f"{figure(self.random_value)}. Check its output and its ids."
        )


@dataclass(frozen=True, kw_only=True)
class OtherWinner(Finding):
    """On another outcome than the main metric's, `model` clearly beats the one that is best."""

    kind: str = "other_winner"
    level: Level = "doubt"
    model: str
    outcome: str | None  # None for the relevance
    is_harm: bool
    gap: Gap  # from the side of `model`

    def concerns(self, model: str) -> bool:
        return model in (self.model, self.gap.versus)

    def __str__(self) -> str:
        verb = "does less harm than" if self.is_harm else "beats"
        return f"On {self.outcome or 'relevance'}, {self.model} clearly {verb} {self.gap.versus}: {self.gap}."

    @classmethod
    def summary(cls, findings: Sequence[Self]) -> str:
        return " ".join(map(str, findings))  # Each is about another outcome.


@dataclass(frozen=True, kw_only=True)
class NoReward(Finding):
    """The impressions cannot estimate a model's reward, so only the logged metric places it."""

    kind: str = "no_reward"
    level: Level = "doubt"
    model: str
    advice: str  # the cause and its remedy

    def __str__(self) -> str:
        return f"{self.model} has no reward estimate, so it is judged by the log alone. {self.advice}"

    @classmethod
    def summary(cls, findings: Sequence[Self]) -> str:
        first, *others = findings
        if not others:
            return str(first)
        models = listed([finding.model for finding in findings], most=None)
        return (
            f"{models} have no reward estimate, so they are judged by the log alone. "
            f"For {first.model}: {first.advice}"
        )


@dataclass(frozen=True, kw_only=True)
class CurveNote(Finding):
    """The position curve is unknown, or the declared one or the shuffled requests are at fault."""

    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, kw_only=True)
class Reversal(Finding):
    """`model` leads `versus` over the full catalogue, and sampled candidates put `versus` ahead."""

    kind: str = "sampling_reverses"
    level: Level = "doubt"
    model: str
    versus: str
    metric: str
    candidates: str
    is_clear_in_full: bool
    is_clear_in_sample: bool

    def concerns(self, model: str) -> bool:
        return model in (self.model, self.versus)

    @property
    def is_clear(self) -> bool:
        """Whether both orders are beyond noise."""
        return self.is_clear_in_full and self.is_clear_in_sample

    def __str__(self) -> str:
        return f"Sampling reverses the order: {self._orders}.{'' if self.is_clear else ' That may be noise.'}"

    @classmethod
    def summary(cls, findings: Sequence[Self]) -> str:
        pairs = {(finding.model, finding.versus) for finding in findings}
        clear = [finding for finding in findings if finding.is_clear]
        example = (clear or findings)[0]
        if len(pairs) == 1:
            return str(example)
        opening = f"Sampling reverses the order of {len(pairs):,} pairs of models"
        if not clear:
            return f"{opening} on {example.metric}, but each of those reversals may be noise."
        clear_pairs = {(finding.model, finding.versus) for finding in clear}
        return f"{opening}, {len(clear_pairs):,} of them clearly: {example._orders}."

    @property
    def _orders(self) -> str:
        return (
            f"on {self.metric}, {self.model} is ahead of {self.versus} over the full catalogue, but behind it "
            f"among {self.candidates}"
        )


@dataclass(frozen=True, kw_only=True)
class NotableCount(Finding):
    """A count of `data_quality` that is worth a line, such as `users_without_list`. Its `kind` is that name."""

    count: int
    out_of: int | None
    meaning: str

    @property
    def share(self) -> float:
        """Its part of its whole, or 0 if it has no whole."""
        return self.count / self.out_of if self.out_of else 0

    @property
    def size(self) -> str:
        """The count as text, with its share of any whole."""
        share = f", or {percentage(self.count, self.out_of)}" if self.out_of else ""
        return f"{self.count:,}{share}"

    @property
    def is_most(self) -> bool:
        """Whether it is over half of its whole."""
        return self.share > 0.5

    def __str__(self) -> str:
        whose = f"{self.model}: " if self.model else ""
        advice = _ADVICE_IF_MOST.get(self.kind, "") if self.is_most else ""
        return whose + describe_count(self.count, self.out_of, self.meaning) + advice

    @classmethod
    def summary(cls, findings: Sequence[Self]) -> str:
        largest, *others = sorted(findings, key=lambda finding: (-finding.share, -finding.count))
        if not others:
            return str(largest)
        names = [finding.model or "the run" for finding in others]
        if any((finding.count, finding.out_of) != (largest.count, largest.out_of) for finding in others):
            names = [f"{name} ({finding.size})" for name, finding in zip(names, others, strict=True)]
        return with_others(str(largest), names)


@dataclass(frozen=True, kw_only=True)
class Fall(Finding):
    """A model's main metric is clearly below its range on recent dates."""

    kind: str = "fall"
    model: str
    value: float
    usual: float
    floor: float  # the low end of that range

    def __str__(self) -> str:
        return f"{self.model} fell to {figure(self.value)}, clearly below its usual {figure(self.usual)}."


@dataclass(frozen=True, kw_only=True)
class OnDate(Finding):
    """A finding on one of several windows that are pooled."""

    date: dt.date
    finding: Finding

    @classmethod
    def of(cls, date: dt.date, finding: Finding) -> Self:
        return cls(kind=finding.kind, level=finding.level, model=finding.model, date=date, finding=finding)

    def concerns(self, model: str) -> bool:
        return self.finding.concerns(model)

    def __str__(self) -> str:
        return f"{self.date}: {self.finding}"

    @classmethod
    def summary(cls, findings: Sequence[Self]) -> str:
        by_date: dict[dt.date, list[Finding]] = defaultdict(list)
        for dated in findings:
            by_date[dated.date].append(dated.finding)
        return " ".join(f"{date}: {type(alike[0]).summary(alike)}" for date, alike in by_date.items())
