"""What the page leads with: the one answer, how sure it is, and what to do."""

import datetime as dt

import polars as pl

from eval_core.gate.answer import REWARD, Answer, answer_of_run
from eval_core.metrics.segments import NEW, REPEAT
from eval_core.report import glossary
from eval_core.report.findings import Row, counted
from eval_core.report.reading import Day
from eval_core.report.wording import listed


def first_screen(day: Day) -> Row:
    answer = answer_of_run(
        day.metric, day.metrics, day.comparisons, day.exposure, day.leaks, models=day.models
    )
    gap = answer.gap
    # The headline is the answer, a colon, and the evidence. The page sets the two in different sizes.
    title = answer.headline.removesuffix(f": {gap}.")
    evidence = [f"{str(gap)[0].upper()}{str(gap)[1:]}."] if title != answer.headline else []
    differing = _leaders_by_familiarity(day)
    rivals = [gap.model, gap.versus] if gap else None
    return {
        "scope": _scope(day),
        "model": answer.model,
        "title": title.removesuffix("."),
        "evidence": " ".join(evidence),
        "details": [*(["Its lead is unlikely to be chance."] if answer.is_sure else []), *answer.details],
        "advice": _advice(day, answer),
        "by_reward": bool(gap and gap.evidence == REWARD),
        "pair": differing or rivals,
        "winner_differs": bool(differing),
    }


def _scope(day: Day) -> str:
    task, counts = day.run["task"] or "user", day.counts[None]
    days = round((day.run["window_end"] - day.run["window_start"]) / dt.timedelta(days=1))
    when = f"on {day.date}" if days == 1 else f"in the {days} days from {day.date}"
    return f"{glossary.TASKS.get(task, task)}, judged on what {counted(counts['users'], 'user')} did {when}"


def _advice(day: Day, answer: Answer) -> str | None:
    best = answer.model
    if any(day.leaks.filter("suspected")["model"].is_in(list(day.models))):
        return "Ship nothing on these results until the suspected leak is explained."
    if not day.models.keys() & day.standings:
        return None if day.models else answer.next_step
    if not day.run["complete"]:
        return "Wait before you ship: the window is incomplete, so this may still change."
    if best is None:
        return answer.next_step
    if best not in day.models:
        return f"On this evidence, no model is worth shipping in place of {best}, a baseline."
    if held_back := day.verdicts.filter(model=best, may_ship=False)["baseline"].to_list():
        return f"Do not ship {best} yet: the gate did not pass it against {listed(held_back)}."
    if not answer.is_sure:
        return answer.next_step
    among = "the models that could be scored" if day.models.keys() - day.standings else "these models"
    condition = "" if best in day.verdicts["model"] else ", once the gate passes it"
    return f"Of {among}, {best} is the one to ship{condition}."


def _leaders_by_familiarity(day: Day) -> list[str] | None:
    """Return who leads on repeats and who on new items, if those are two models."""
    rows = day.segments.filter(pl.col("model") != "random", pl.col("value") > 0, metric=day.metric)
    place = pl.col("model").replace_strict(list(day.standings), range(len(day.standings)), default=None)
    in_order = rows.filter(pl.col("segment").is_in([REPEAT, NEW])).sort(-pl.col("value"), place)
    leaders = in_order.unique("segment", keep="first", maintain_order=True)["model"].to_list()
    return [model for model in day.standings if model in leaders] if len(set(leaders)) == 2 else None
