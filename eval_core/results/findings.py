"""Findings: what a reader should know before relying on a run's numbers. `str` gives each as a sentence."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal, Self

from eval_core.engine.quality import describe_count
from eval_core.results.gaps import Gap
from eval_core.results.phrases import counted, figure

# A fault needs mending. With a doubt the data is sound, and a number may mislead. Healthy runs have routine ones.
Level = Literal["fault", "doubt", "routine"]

_ADVICE_IF_MOST = {
    "list_rows_outside_catalogue": " Check that these are item ids, and not the model's own indices."
}


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing to know about a run. Each subclass adds the figures behind it."""

    kind: str
    level: Level = "fault"
    model: str | None = None  # None if it concerns every model

    def concerns(self, model: str) -> bool:
        return self.model in (None, model)


@dataclass(frozen=True, kw_only=True)
class FewUsersScored(Finding):
    """Most of the window's users, or most of the log's rows, are left out."""

    kind: str = "few_users_scored"
    scored: int
    in_window: int | None  # None if most rows of the log have no user, so that nobody knows
    explanation: str | None  # the main cause and its remedy

    def __str__(self) -> str:
        if self.in_window is None:
            opening = f"This scores only {counted(self.scored, 'user')}, and leaves out most of the log."
        else:
            share = self.scored / self.in_window
            opening = (
                f"This scores only {self.scored:,} of the window's {self.in_window:,} users ({share:.1%})."
            )
        return f"{opening} {self.explanation}" if self.explanation else opening


@dataclass(frozen=True, kw_only=True)
class Refused(Finding):
    """A model was not scored. The cause may quote a user's id, so it stays in the run's record."""

    kind: str = "refused"
    model: str

    def __str__(self) -> str:
        return f"{self.model} was refused, and so not scored."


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
        cause = "No request has what it needs, such as a weight, two listed items, or an item that is not relevant."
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

    def __str__(self) -> str:
        verb = "beats" if self.is_clear_in_full else "leads"
        doubt = "" if self.is_clear_in_full and self.is_clear_in_sample else " (this may be noise)"
        return (
            f"Sampling reverses the order: {self.model} {verb} {self.versus} on {self.metric} over the full "
            f"catalogue, but {self.candidates} puts {self.versus} ahead{doubt}. Trust the full catalogue."
        )


@dataclass(frozen=True, kw_only=True)
class NotableCount(Finding):
    """A count of `data_quality` that is worth a line, such as `users_without_list`. Its `kind` is that name."""

    count: int
    out_of: int | None
    meaning: str

    @property
    def is_most(self) -> bool:
        """Whether it is over half of its whole."""
        return bool(self.out_of and self.count > self.out_of / 2)

    def __str__(self) -> str:
        whose = f"{self.model}: " if self.model else ""
        advice = _ADVICE_IF_MOST.get(self.kind, "") if self.is_most else ""
        return whose + describe_count(self.count, self.out_of, self.meaning) + advice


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
