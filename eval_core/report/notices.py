"""What a reader should know before trusting the answer."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

import polars as pl

from eval_core.gate.answer import UNSAMPLED
from eval_core.report import findings
from eval_core.report.glossary import plain
from eval_core.report.reading import Day, Results
from eval_core.report.unscored import few_scored_in_run
from eval_core.report.wording import figure, listed
from eval_core.stats.alerts import find_drop

_GRACE = dt.timedelta(days=2)


@dataclass(frozen=True)
class Notice:
    text: str
    section: str  # where the page says more
    tone: str = "fault"  # or "doubt" if the data is sound and a number may mislead, or "sound"
    command: str | None = None


def notices(day: Day, results: Results) -> list[Notice]:
    found = [
        *_few_scored(day),
        *_refusals(day),
        *_leaks(day),
        *_data(day),
        *_like_random(day),
        *_drops(day, results),
    ]
    if not any(notice.tone == "fault" for notice in found):
        found.append(Notice("The window is complete, and no model was refused.", "quality", "sound"))
    return [*found, *_verdicts(day), *_sampling(day)]


def stale_after(results: Results) -> dt.datetime:
    """Return when the next date's results are overdue, going by how far apart recent dates are."""
    steps = [later - earlier for earlier, later in pairwise(results.runs["date"][-8:])]
    end: dt.datetime = results.runs["window_end"][-1]
    step: dt.timedelta = median_low(steps or [dt.timedelta(days=1)])
    return end.replace(tzinfo=dt.UTC) + step + _GRACE


def earlier_values(day: Day, results: Results) -> pl.DataFrame:
    """Return the main metric on the earlier dates that an alert compares with."""
    alike = results.runs.filter(pl.col("date") < day.date, "complete", definition=day.run["definition"])
    return results.history.filter(pl.col("date").is_in(alike["date"].implode()), metric=day.metric).sort(
        "date"
    )


def _few_scored(day: Day) -> Iterator[Notice]:
    if warning := few_scored_in_run(day.run, day.data_quality):
        yield Notice(plain(warning), "quality")


def _refusals(day: Day) -> Iterator[Notice]:
    # The stored cause may quote a user's id, so it stays off the page.
    if refused := [name for name, model in day.models.items() if model["refused"]]:
        query = f"select unnest(models).refused from runs where run_id = '{day.run['run_id']}'"
        text = f"Refused, and so not scored: {listed(refused, most=12)}. To see why:"
        yield Notice(text, "quality", command=f'nightrank sql "{query}"')


def _leaks(day: Day) -> Iterator[Notice]:
    if suspects := [model for model in day.leaks.filter("suspected")["model"] if model in day.models]:
        yield Notice(f"Suspected of training on the days that judge it: {listed(suspects)}.", "leaks")


def _data(day: Day) -> Iterator[Notice]:
    if not day.run["complete"]:
        yield Notice(findings.describe_provisional(day.run), "quality")
    alike: dict[str, list[findings.Count]] = {}
    largest_first = day.data_quality.sort("count", descending=True, maintain_order=True)
    for count in findings.noteworthy_counts(largest_first):
        if count.is_fault or count.is_most:
            alike.setdefault(count.name, []).append(count)
    for largest, *others in alike.values():
        models = [str(count.model) for count in others]
        too = f" This also affects {listed(models, most=2)}." if others else ""
        yield Notice(plain(largest.sentence) + too, "quality", "fault" if largest.is_fault else "doubt")


def _like_random(day: Day) -> Iterator[Notice]:
    rows = day.comparisons.filter(pl.col("candidates").is_in(UNSAMPLED), metric=day.metric)
    weak = {
        *rows.filter(pl.col("ci_low") <= 0, versus="random")["model"],
        *rows.filter(pl.col("ci_high") >= 0, model="random")["versus"],
    }
    if names := [model for model in day.models if model in weak]:
        yield Notice(f"Not clearly above random: {listed(names)}. Check the output and its ids.", "answer")


def _drops(day: Day, results: Results) -> Iterator[Notice]:
    earlier = earlier_values(day, results)["model", "value"].rows_by_key("model")
    for model, row in day.standings.items():
        if model not in day.models or row["ci_high"] is None:
            continue
        if drop := find_drop([value for (value,) in earlier.get(model, [])], row["ci_high"]):
            text = f"{model} fell to {figure(row['value'])}, clearly below its usual {figure(drop.usual)}."
            yield Notice(text, "trend")


def _verdicts(day: Day) -> Iterator[Notice]:
    for (verdict,), rows in day.verdicts.group_by("verdict", maintain_order=True):
        pairs = listed(
            [f"{model} against {baseline}" for model, baseline in rows["model", "baseline"].rows()]
        )
        said = {"pass": "passed", "fail": "failed"}.get(str(verdict), "could not decide on")
        yield Notice(f"The gate {said} {pairs}.", "verdicts", "sound" if verdict == "pass" else "doubt")


def _sampling(day: Day) -> Iterator[Notice]:
    if unranked := sorted(set(day.metrics.filter(metric=day.metric)["model"]) - day.standings.keys()):
        text = f"Not ranked here, for lack of results over the full catalogue: {listed(unranked)}."
        yield Notice(text, "sampled", "doubt")
