"""Which model is best, on what evidence, how sure that is, and what to do next.

The leaderboard, the report and the gate all take this from `answer`.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from eval_core.gate.checks import ROUNDING
from eval_core.gate.power import windows_to_separate
from eval_core.gate.wording import DECLARE_CURVE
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
    winner: str | None  # None if the gap may be noise, or rests on the position curve
    rests_on_curve: bool = False  # a reward is clear under the default curve, and another curve reverses it

    def reversed(self) -> "Gap":
        low, high = (None if bound is None else -bound for bound in (self.high, self.low))
        return replace(
            self,
            model=self.versus,
            versus=self.model,
            value=self.versus_value,
            versus_value=self.value,
            low=low,
            high=high,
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
    model: str | None  # the best, which may be a baseline; None if leaks or conflicting evidence leave none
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

    Between two models, a clear gap in reward decides, and otherwise the metric does, unless the reward
    disputes it. `leaks` has the finding on each model that is suspected of a leak. Such a model is left out.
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
    rivals = sorted((deciding[best, name] for name in models if name != best), key=_closeness)
    doubted = [gap for gap in rivals if gap.winner != best]
    closest = next(iter(doubted or rivals), None)
    found = Answer(best, bool(rivals) and not doubted and not suspects, closest, "", findings)
    if suspects:
        headline = f"No model can be called best while {_listed(suspects)} may have seen the window."
        return replace(found, headline=headline)
    if all(name in baselines for name in order):
        step = "That is the bar to clear. Add a model under [models] in nightrank.toml."
        return replace(found, headline=f"Only the baselines were scored, and {best} leads.", next_step=step)
    if not closest:
        return replace(found, headline=f"Only {best} was scored.")
    details = []
    if best != order[0]:
        details.append(f"{order[0]} leads on the logged metric, but a log favours the model that was served.")
    if reward := _disputing_reward(best, gaps, deciding):
        return _disputed(deciding[best, reward.versus], reward, details)
    if best in baselines:
        closest = next(gap for gap in rivals if gap.versus not in baselines)
        return replace(found, gap=closest, headline=f"No model beats {best}: {closest}.")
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
    steps = [] if leaks is None else leaks.drop_nulls("message").rows(named=True)
    steps = [step for step in steps if step["model"] in models]
    suspects = {step["model"]: step["message"] for step in steps if step["suspected"]}
    found = answer(list(values), [*gaps, *reward_gaps(exposure)], suspects, values.keys() - set(models))
    excused = [step["message"] for step in steps if not step["suspected"]]
    return replace(found, details=(*found.details, *excused))


def clear_winner(model: str, versus: str, low: float, high: float) -> str | None:
    """Return the model that an interval of `model` less `versus` favours, unless it holds 0."""
    return model if low > ROUNDING else versus if high < -ROUNDING else None


def reward_gaps(exposure: pl.DataFrame | None) -> list[Gap]:
    """Return the gap between each two models that have an estimate in this table."""
    rows = [] if exposure is None else exposure.drop_nulls("value").rows(named=True)
    earned = {row["model"]: row["value"] for row in rows if row["versus"] is None}
    gaps = []
    for row in rows:
        model, versus = row["model"], row["versus"]
        if versus is None:
            continue
        winner = clear_winner(model, versus, row["low"], row["high"])
        # A flat curve makes every reordering equal, so only a reversal counts against the winner.
        worst_lead = (row.get("curve_low") or 0) if winner == model else -(row.get("curve_high") or 0)
        rests_on_curve = winner is not None and worst_lead < -ROUNDING
        gap = Gap(REWARD, model, versus, earned[model], earned[versus], row["low"], row["high"], winner)
        gaps.append(replace(gap, winner=None, rests_on_curve=True) if rests_on_curve else gap)
    return gaps


def _disputing_reward(best: str, gaps: Iterable[Gap], deciding: Mapping[tuple[str, str], Gap]) -> Gap | None:
    """Return an undecided gap in reward that disputes a lead of `best` on the logged metric, seen from its side."""
    undecided = [gap for gap in gaps if gap.evidence == REWARD and not gap.winner]
    disputing = []
    for reward in (side for gap in undecided for side in (gap, gap.reversed()) if side.model == best):
        logged = deciding.get((best, reward.versus))
        leads_in_log = logged is not None and logged.value > logged.versus_value + ROUNDING
        earns_less = reward.value < reward.versus_value - ROUNDING
        if logged and (reward.rests_on_curve or (leads_in_log and earns_less)):
            disputing.append(reward)
    return min(disputing, key=_closeness, default=None)


def _disputed(logged: Gap, reward: Gap, details: Sequence[str]) -> Answer:
    """Return the answer where the evidence on the two leading models conflicts."""
    headline = f"Neither {logged.model} nor {logged.versus} can be called best."
    richer = reward if reward.value > reward.versus_value else reward.reversed()
    if reward.rests_on_curve:
        evidence = [
            f"Under the default position curve, the reward favours {richer.model}: {richer}.",
            f"Under another curve it favours {richer.versus}.",
        ]
        return Answer(None, False, richer, headline, (*evidence, *details), DECLARE_CURVE)
    evidence = [
        f"Of the two, the log favours {logged.model}: {logged}.",
        f"The reward favours {richer.model}, though that may be noise: {richer}.",
    ]
    return Answer(None, False, richer, headline, (*evidence, *details), _next_step(richer))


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
