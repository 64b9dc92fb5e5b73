"""What the page leads with: which model is best, by how much, and how sure that is."""

from dataclasses import dataclass

from eval_core.ranking.baselines import BASELINES
from eval_core.report.findings import not_clearly_behind
from eval_core.report.reading import Results
from eval_core.report.wording import ROUNDING, figure, listed, percent, span


@dataclass(frozen=True)
class Answer:
    subject: str | None  # the model that the title starts with
    title: str
    sentences: list[str]


def answer(results: Results) -> Answer:
    if not (own := [model for model in results.standings if model not in BASELINES]):
        return _without_models(results)
    best, runner_up, *_ = results.standings
    leader, rival = own[0], best if best in BASELINES else runner_up
    gaps = [
        _gap(results, leader, other) for other in dict.fromkeys([rival, "popular"]) if other in results.values
    ]
    score = f"scores {figure(results.values[leader])}"
    who = "It" if leader == best else f"The best of them, {leader},"
    sentences = [f"{who} {score}: {', and '.join(gaps)}.", _certainty(results, leader, rival)]
    if best in BASELINES:
        return Answer(None, f"No model beats {best} on {results.metric}", sentences)
    doubted = not_clearly_behind(best, results.standings, results.comparisons, results.metric)
    if doubted and rival not in doubted:
        sentences.append(f"Its lead over {listed(doubted)} may be noise.")
    return Answer(best, _title(results, best, rival, bool(doubted)), sentences)


def _title(results: Results, best: str, runner_up: str, is_doubted: bool) -> str:
    if _are_level(results, best, runner_up):
        return f"is level with {runner_up} on {results.metric}"
    if is_doubted:
        return f"leads on {results.metric}, but not clearly"
    among = " of those scored" if any(model["refused"] for model in results.models.values()) else ""
    return f"is best{among} on {results.metric}{'' if results.run['complete'] else ', so far'}"


def _without_models(results: Results) -> Answer:
    scores = listed(
        [f"{name} scores {figure(value)}" for name, value in results.values.items() if name in BASELINES]
    )
    bar = f"On {results.metric}, {scores}."
    if results.sampled_only:
        why = (
            f"Only sampled results exist for {listed(results.sampled_only)}, and those cannot name a winner."
        )
        return Answer(None, "No model ranked the full catalogue", [why, bar])
    return Answer(
        None,
        "Only the baselines were scored",
        [bar, "That is the bar to clear. Add a model under [models] in nightrank.toml."],
    )


def _are_level(results: Results, model: str, other: str) -> bool:
    return abs(results.values[model] - results.values[other]) < ROUNDING


def _gap(results: Results, model: str, other: str) -> str:
    value, theirs = results.values[model], results.values[other]
    if _are_level(results, model, other):
        return f"the same as {other}"
    if not theirs:
        return f"above the 0 of {other}"
    if value >= 2 * theirs:
        return f"{value / theirs:,.1f} times as much as {other}"
    return f"{percent(abs(value / theirs - 1))} {'above' if value > theirs else 'below'} {other}"


def _certainty(results: Results, model: str, other: str) -> str:
    pair = results.pair(model, other)
    if pair["ci_low"] is None:
        return "One user is too few to say how sure that is."
    interval = span(pair["ci_low"], pair["ci_high"], signed=True)
    if _are_level(results, model, other):
        return f"The 95% interval of the gap is {interval}."
    if pair["winner"]:
        return f"The gap to {other} is unlikely to be chance: its 95% interval is {interval}."
    if pair["ci_low"] * pair["ci_high"] > 0:
        return (
            f"The gap to {other} may be noise, with so many pairs compared: its 95% interval is {interval}."
        )
    return f"The gap to {other} may be noise: its 95% interval is {interval}."
