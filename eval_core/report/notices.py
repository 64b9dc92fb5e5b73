"""What a reader should know before trusting the answer, the gravest first."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

import polars as pl

from eval_core.ranking.baselines import BASELINES
from eval_core.report import findings
from eval_core.report.reading import Results
from eval_core.report.wording import figure, listed
from eval_core.stats.alerts import find_drop
from eval_core.stats.exposure import disagreement

_GRACE = dt.timedelta(days=2)


@dataclass(frozen=True)
class Notice:
    text: str
    section: str  # where the page says more
    is_fault: bool = True  # else the data is sound, and the number may mislead
    command: str | None = None


def notices(results: Results) -> list[Notice]:
    found = (notice for look in (_refusals, _data, _like_random, _drops, _doubts) for notice in look(results))
    return sorted(found, key=lambda notice: not notice.is_fault)


def stale_after(results: Results) -> dt.datetime:
    """When the next date's results are overdue, going by how far apart recent dates are."""
    steps = [later - earlier for earlier, later in pairwise(results.dates[-8:])] or [dt.timedelta(days=1)]
    end: dt.datetime = results.run["window_end"]
    return end.replace(tzinfo=dt.UTC) + median_low(steps) + _GRACE


def exposure_doubt(results: Results) -> str | None:
    return disagreement(results.exposure, results.values, results.metric)


def _refusals(results: Results) -> Iterator[Notice]:
    # The stored cause may quote a user's id, so it stays off the page.
    if refused := [name for name, model in results.models.items() if model["refused"]]:
        query = f"select unnest(models).refused from runs where run_id = '{results.run['run_id']}'"
        text = f"Refused, and so not scored: {listed(refused, most=12)}. To see why:"
        yield Notice(text, "quality", command=f'nightrank sql "{query}"')


def _data(results: Results) -> Iterator[Notice]:
    if not results.run["complete"]:
        yield Notice(findings.describe_provisional(results.run), "quality")
    alike: dict[str, list[findings.Count]] = {}
    for count in findings.noteworthy_counts(
        results.quality.sort("count", descending=True, maintain_order=True)
    ):
        if count.is_fault or count.is_most:
            alike.setdefault(count.name, []).append(count)
    for largest, *others in alike.values():
        too = (
            f" This also affects {listed([str(count.model) for count in others], most=2)}." if others else ""
        )
        yield Notice(largest.sentence + too, "quality", largest.is_fault)


def _like_random(results: Results) -> Iterator[Notice]:
    leads = {
        model: results.pair(model, "random")["ci_low"]
        for model in results.standings
        if model not in BASELINES
    }
    if weak := [model for model, lead in leads.items() if lead is not None and lead <= 0]:
        yield Notice(f"Not clearly above random: {listed(weak)}. Check the output and its ids.", "standings")


def _drops(results: Results) -> Iterator[Notice]:
    earlier = results.history.filter(
        pl.col("date") < results.date, definition=results.run["definition"], provisional=False
    )
    for model, row in results.standings.items():
        if model in BASELINES or row["ci_high"] is None:
            continue
        if drop := find_drop(earlier.filter(model=model)["value"].to_list(), row["ci_high"]):
            text = f"{model} fell to {figure(row['value'])}, clearly below its usual {figure(drop.usual)}."
            yield Notice(text, "change")


def _doubts(results: Results) -> Iterator[Notice]:
    if doubt := exposure_doubt(results):
        yield Notice(doubt, "exposure", is_fault=False)
    if found := list(findings.reversals(results.comparisons, results.metric)):
        text = f"Sampling reverses the order of two models in {len(found)} cases. Trust the full catalogue."
        yield Notice(found[0].sentence if len(found) == 1 else text, "sampled", is_fault=False)
    if results.sampled_only:
        text = (
            f"Not ranked here, for lack of results over the full catalogue: {listed(results.sampled_only)}."
        )
        yield Notice(text, "sampled", is_fault=False)
