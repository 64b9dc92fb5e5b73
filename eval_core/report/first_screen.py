"""What the page leads with: the answer of one date, how sure it is, and what to do."""

import polars as pl

from eval_core.common.plurals import counted
from eval_core.metrics.segments import NEW, REPEAT
from eval_core.report.published_rows import ReportedRun
from eval_core.results import Row
from eval_core.results.findings import SuspectedLeak
from eval_core.results.gaps import both_ways
from eval_core.results.phrases import listed
from eval_core.results.view import Results, window_days
from eval_core.stats.exposure import REWARD


def first_screen(run: ReportedRun) -> Row:
    """Return the answer, with the order and the pair of models that the sections start from."""
    results = run.results
    answer = results.answer
    assurance = ["Its lead is unlikely to be chance."] if answer.is_sure else []
    rivals = _rivals(results)
    leaders = _leaders_by_familiarity(run)
    return {
        "scope": _scope(run),
        "model": answer.model,
        "title": answer.title,
        "evidence": _as_sentence(str(answer.gap)) if answer.cites_gap else "",
        "details": [*assurance, *answer.details],
        "advice": _advice(run),
        "order": answer.order,
        "reward_counts": results.reward_counts,
        "by_reward": bool(answer.gap and answer.gap.evidence == REWARD),
        "overruled": _overruled_leader(results),
        "rivals": rivals,
        "pair": leaders or rivals,
        "winner_differs": bool(leaders),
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
    """Return which model to ship, or why none should ship yet."""
    results = run.results
    answer = results.answer
    best = answer.model
    ranked_models = [model for model in results.models if model in results.standings]
    if results.found(SuspectedLeak):
        return "Ship nothing on these results until the suspected leak is explained."
    if not ranked_models:
        return None if results.models else answer.next_step
    if results.incomplete_because:
        return "Wait before you ship: the window is incomplete, so this answer may still change."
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


def _overruled_leader(results: Results) -> str | None:
    """Return why the leader on the main metric is not the answer's best model, if it is not."""
    answer = results.answer
    leader = next(iter(results.standings), None)
    if not answer.gap or leader == answer.model:
        return None
    opening = f"{leader} leads on {results.metric} in the log, but"
    if any(leak.model == leader for leak in results.found(SuspectedLeak)):
        return f"{opening} it is suspected of a leak."
    gaps = both_ways(results.reward_gaps)
    earning_more = {gap.model for gap in gaps if gap.versus == leader and gap.winner == gap.model}
    if answer.model in earning_more:
        return f"{opening} {answer.model} clearly earns more reward, and the answer goes by the reward."
    if winners := [model for model in answer.order if model in earning_more]:
        return f"{opening} it clearly earns less reward than {listed(winners)}."
    return f"{opening} the estimated reward does not confirm that lead."


def _rivals(results: Results) -> list[str]:
    """Return the two that the answer compares. If both are baselines, the best model replaces the second."""
    answer = results.answer
    order = [model for model in answer.order if model != "random"]
    compared = {answer.gap.model, answer.gap.versus} if answer.gap else set()
    rivals = sorted(order, key=lambda model: model not in compared)[:2]
    models = [model for model in order if model in results.models]
    if models and not set(rivals) & set(models):
        return [rivals[0], models[0]]
    return rivals


def _leaders_by_familiarity(run: ReportedRun) -> list[str] | None:
    """Return the leaders on repeats and on new items, if those are two different models."""
    order = run.results.answer.order
    rows = run.segments.filter(
        pl.col("segment").is_in([REPEAT, NEW]),
        pl.col("model") != "random",
        pl.col("value") > 0,
        metric=run.results.metric,
    )
    place = pl.col("model").replace_strict(order, range(len(order)), default=None)
    leaders = set(rows.sort(-pl.col("value"), place).unique("segment", keep="first")["model"])
    return [model for model in order if model in leaders] if len(leaders) == 2 else None
