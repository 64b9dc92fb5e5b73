"""Which model is best, on what evidence, how sure that is, and what to do next.

The leaderboard, the report and the gate all take this from `answer`.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from eval_core.gate.checks import ROUNDING
from eval_core.gate.power import windows_to_separate
from eval_core.metrics.segments import ALL
from eval_core.ranking.candidates import FULL, SHOWN

REWARD = "estimated reward per request"
# What a model is judged among: the catalogue, or under `rerank` the items that were shown.
UNSAMPLED = (FULL, SHOWN)


@dataclass(frozen=True)
class Gap:
    """One model beside another, on one kind of evidence."""

    evidence: str  # a metric's name, or REWARD
    model: str
    versus: str
    value: float
    versus_value: float
    low: float | None  # the 95% interval of value − versus_value; None for a single user
    high: float | None
    winner: str | None  # None if the gap may be noise

    def reversed(self) -> "Gap":
        low, high = (None if bound is None else -bound for bound in (self.high, self.low))
        return Gap(
            self.evidence, self.versus, self.model, self.versus_value, self.value, low, high, self.winner
        )

    def __str__(self) -> str:
        values = f"its {self.evidence} is {self.value:.4g}"
        if abs(self.value - self.versus_value) <= ROUNDING:
            return f"{values}, the same as that of {self.versus}"
        if not self.versus_value or self.low is None or self.high is None:
            return f"{values}, against {self.versus_value:.4g} for {self.versus}"
        change, low, high = (
            own / self.versus_value for own in (self.value - self.versus_value, self.low, self.high)
        )
        return (
            f"{values}, {abs(change):,.1%} {'above' if change > 0 else 'below'} that of {self.versus} "
            f"(95% interval {low:+,.1%} to {high:+,.1%})"
        )


@dataclass(frozen=True)
class Answer:
    model: str | None  # the best, which may be a baseline; None if every model is suspected of a leak
    is_sure: bool  # it clearly beats every other model, and none is suspected of a leak
    gap: Gap | None  # to its closest rival, on the evidence that decides between the two
    headline: str
    details: tuple[str, ...] = ()
    next_step: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, (self.headline, *self.details, self.next_step)))


def answer(
    order: Sequence[str], gaps: Sequence[Gap], leaks: Mapping[str, str], baselines: Collection[str] = ()
) -> Answer:
    """Name the best of the models in `order`, which is best first by the logged metric.

    Between two models, a clear gap in reward decides, and otherwise the metric does. `leaks` has the finding
    on each model that is suspected of a leak. Such a model is left out.
    """
    deciding = _deciding(gaps)
    suspects, models = (
        [name for name in order if name in leaks],
        [name for name in order if name not in leaks],
    )
    findings = tuple(leaks[name] for name in suspects)
    if not models:
        return Answer(None, False, None, "Every model is suspected of a leak.", findings)
    among = [gap for gap in deciding.values() if gap.model in models and gap.versus in models]
    earn_less = {gap.versus for gap in among if gap.evidence == REWARD and gap.winner == gap.model}
    best = next(name for name in models if name not in earn_less)
    own = sorted((deciding[best, name] for name in models if name != best), key=_closeness)
    doubted = [gap for gap in own if gap.winner != best]
    closest = next(iter(doubted or own), None)
    found = Answer(best, bool(own) and not doubted and not suspects, closest, "", findings)
    if suspects:
        headline = f"No model can be called best while {_listed(suspects)} may have seen the window."
        return replace(found, headline=headline)
    if all(name in baselines for name in order):
        step = "That is the bar to clear. Add a model under [models] in nightrank.toml."
        return replace(found, headline=f"Only the baselines were scored, and {best} leads.", next_step=step)
    if not closest:
        return replace(found, headline=f"Only {best} was scored.")
    if best in baselines:
        closest = next(gap for gap in own if gap.versus not in baselines)
        return replace(found, gap=closest, headline=f"No model beats {best}: {closest}.")
    details = []
    if best != order[0]:
        details.append(f"{order[0]} leads on the logged metric, but a log favours the model that was served.")
    rewards = (own for gap in gaps if gap.evidence == REWARD for own in (gap, gap.reversed()))
    if richer := [gap.versus for gap in rewards if gap.model == best and gap.value < gap.versus_value]:
        details.append(f"The estimated reward is higher for {_listed(richer)}, but that may be noise.")
    if not doubted:
        return replace(found, headline=f"{best} is best: {closest}.", details=tuple(details))
    details.append(f"Its lead over {_listed([gap.versus for gap in doubted])} may be noise.")
    headline = f"{best} leads, but not clearly: {closest}."
    return replace(found, headline=headline, details=tuple(details), next_step=_next_step(closest))


def answer_of_run(
    metric: str,
    metrics: pl.DataFrame,
    comparisons: pl.DataFrame,
    exposure: pl.DataFrame | None = None,
    leaks: pl.DataFrame | None = None,
    *,
    models: Collection[str],
) -> Answer:
    """Return the answer from one run's tables of those names. Whatever is not in `models` is a baseline."""
    judged = (pl.col("metric") == metric) & pl.col("candidates").is_in(UNSAMPLED)
    rows = metrics.filter(judged, segment=ALL).drop_nulls("value")
    values = dict(rows.sort("value", "model", descending=[True, False])["model", "value"].rows())
    pairs = comparisons.filter(judged)["model", "versus", "ci_low", "ci_high", "winner"].rows()
    gaps = [
        Gap(metric, model, versus, values[model], values[versus], *rest)
        for model, versus, *rest in pairs
        if model in values and versus in values
    ]
    if not gaps:
        return Answer(None, False, None, f"No two models can be compared on {metric}.")
    found = {} if leaks is None else dict(leaks.filter("suspected")["model", "message"].rows())
    suspects = {name: finding for name, finding in found.items() if name in models}
    return answer(list(values), [*gaps, *_reward_gaps(exposure)], suspects, values.keys() - set(models))


def clear_winner(model: str, versus: str, low: float, high: float) -> str | None:
    """Return the model that an interval of `model` less `versus` favours, unless it holds 0."""
    return model if low > ROUNDING else versus if high < -ROUNDING else None


def _reward_gaps(exposure: pl.DataFrame | None) -> list[Gap]:
    if exposure is None:
        return []
    rows = exposure.drop_nulls("value")["model", "versus", "value", "low", "high"].rows()
    earned = {model: value for model, versus, value, *_ in rows if versus is None}
    return [
        Gap(
            REWARD,
            model,
            versus,
            earned[model],
            earned[versus],
            low,
            high,
            clear_winner(model, versus, low, high),
        )
        for model, versus, _, low, high in rows
        if versus is not None
    ]


def _deciding(gaps: Iterable[Gap]) -> dict[tuple[str, str], Gap]:
    """Return the gap that decides between each two models, seen from either side."""
    usable = (gap for gap in gaps if gap.evidence != REWARD or gap.winner)
    rewards_last = sorted(usable, key=lambda gap: gap.evidence == REWARD)
    return {(own.model, own.versus): own for gap in rewards_last for own in (gap, gap.reversed())}


def _closeness(gap: Gap) -> float:
    """Return a key that puts the strongest rival first."""
    return -gap.versus_value / max(gap.value, ROUNDING)


def _next_step(gap: Gap) -> str:
    if gap.low is None or gap.high is None:
        return "One user is too few to tell. Lengthen the window."
    if windows := windows_to_separate(gap.value - gap.versus_value, (gap.high - gap.low) / 2):
        return f"A backtest of about {windows} windows would tell {gap.model} from {gap.versus}."
    return f"No backtest is likely to tell {gap.model} from {gap.versus}: choose by cost, or by a live test."


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
