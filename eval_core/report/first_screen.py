"""What the page leads with: the one answer, how sure it is, and what to do."""

import polars as pl

from eval_core.metrics.segments import NEW, REPEAT
from eval_core.report.published_rows import ReportedRun
from eval_core.results import Row
from eval_core.results.findings import SuspectedLeak
from eval_core.results.phrases import counted, listed
from eval_core.results.view import window_days
from eval_core.stats.exposure import REWARD


def first_screen(run: ReportedRun) -> Row:
    answer = run.results.answer
    gap = answer.gap
    assurance = ["Its lead is unlikely to be chance."] if answer.is_sure else []
    differing = _leaders_by_familiarity(run)
    rivals = [gap.model, gap.versus] if gap else None
    return {
        "scope": _scope(run),
        "model": answer.model,
        "title": answer.title,
        "evidence": _as_sentence(str(gap)) if answer.cites_gap else "",
        "details": [*assurance, *answer.details],
        "advice": _advice(run),
        "by_reward": bool(gap and gap.evidence == REWARD),
        "pair": differing or rivals,
        "winner_differs": bool(differing),
    }


def _as_sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def _scope(run: ReportedRun) -> str:
    task = run.results.task
    title = task.title if task else run.results.task_name
    users = counted(run.results.counts[None]["users"], "user")
    days = window_days(run.facts)
    when = f"on {run.date}" if days == 1 else f"in the {days} days from {run.date}"
    return f"{title}, judged on what {users} did {when}"


def _advice(run: ReportedRun) -> str | None:
    """Return what to ship, or why nothing yet."""
    results = run.results
    answer = results.answer
    best = answer.model
    ranked_models = [model for model in results.models if model in results.standings]
    if results.found(SuspectedLeak):
        return "Ship nothing on these results until the suspected leak is explained."
    if not ranked_models:
        return None if results.models else answer.next_step
    if results.incomplete_because:
        return "Wait before you ship: the window is incomplete, so this may still change."
    if best is None:
        return answer.next_step
    if best not in results.models:
        return f"On this evidence, no model is worth shipping in place of {best}, a baseline."
    if held_back := run.verdicts.filter(model=best, may_ship=False)["baseline"].to_list():
        return f"Do not ship {best} yet: the gate did not pass it against {listed(held_back)}."
    if not answer.is_sure:
        return answer.next_step
    among = "these models" if len(ranked_models) == len(results.models) else "the models that could be scored"
    condition = "" if best in run.verdicts["model"] else ", once the gate passes it"
    return f"Of {among}, {best} is the one to ship{condition}."


def _leaders_by_familiarity(run: ReportedRun) -> list[str] | None:
    """Return who leads on repeats and who on new items, if those are two models."""
    order = list(run.results.standings)
    rows = run.segments.filter(
        pl.col("segment").is_in([REPEAT, NEW]),
        pl.col("model") != "random",
        pl.col("value") > 0,
        metric=run.results.metric,
    )
    place = pl.col("model").replace_strict(order, range(len(order)), default=None)
    leaders = set(rows.sort(-pl.col("value"), place).unique("segment", keep="first")["model"])
    return [model for model in order if model in leaders] if len(leaders) == 2 else None
