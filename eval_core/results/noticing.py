"""The rules that turn rows of a run's tables into findings."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from eval_core.engine.quality import known_counts, without_twins
from eval_core.metrics import Metric, ProbabilityMetric, RankingMetric
from eval_core.ranking.candidates import FULL
from eval_core.results import Row
from eval_core.results.findings import (
    CurveNote,
    NoReward,
    NotableCount,
    NotAboveRandom,
    NoValue,
    OtherWinner,
    Reversal,
    StepInHits,
    StepOfRecipe,
    SuspectedLeak,
)
from eval_core.results.gaps import Gap, both_ways
from eval_core.results.named_metrics import is_lower_better, metric_class, outcome_of
from eval_core.stats.above_random import is_lead_shown, required_lead
from eval_core.stats.intervals import CONFIDENCE, t_quantile
from eval_core.tasks import Task

# Without a catalogue of the user's, many listed items are outside it by construction, but not nearly all.
_NEARLY_ALL = 0.99
_TIES_WORTH_TELLING = 0.02  # of the value


def notable_counts(
    quality: pl.DataFrame, task: type[Task] | None, *, has_catalogue: bool
) -> Iterator[NotableCount]:
    """Yield the rows of `data_quality` that are worth a line. A routine count of most of its whole is a doubt."""
    attention = {name: count.attention for name, count in known_counts(task).items()}
    rows = without_twins(quality).filter(pl.col("count") > 0)
    for model, name, count, out_of, meaning in rows["model", "name", "count", "out_of", "meaning"].rows():
        level = attention.get(name)
        if not level:
            continue
        if name == "list_rows_outside_catalogue" and not has_catalogue and count < _NEARLY_ALL * out_of:
            continue
        finding = NotableCount(
            kind=name, level=level, model=model, count=count, out_of=out_of, meaning=meaning
        )
        yield replace(finding, level="doubt") if level == "routine" and finding.is_most else finding


def step_in_hits(row: Row) -> StepInHits:
    """Return the finding for a row of `leaks` that has a message."""
    if row["suspected"]:
        return SuspectedLeak(model=row["model"], message=row["message"])
    return StepOfRecipe(model=row["model"], message=row["message"])


def curve_findings(rewards: Sequence[Row], gaps: Sequence[Gap]) -> Iterator[CurveNote]:
    """Yield what a run's rows of `exposure` say of its position curve. Those of old runs say nothing."""
    row = rewards[0] if rewards else {}
    if fault := row.get("curve_fault"):
        yield CurveNote(kind="curve_fault", level="fault", message=fault)
    if advice := row.get("curve_advice"):
        would_decide = any(gap.rests_on_curve for gap in gaps)
        yield CurveNote(kind="curve_unknown", level="doubt" if would_decide else "routine", message=advice)


def no_rewards(rewards: Sequence[Row], models: Collection[str]) -> Iterator[NoReward]:
    """Yield a finding for each of these models whose row of `exposure` has only bounds."""
    for row in rewards:
        if row["value"] is None and row["model"] in models:
            yield NoReward(model=row["model"], advice=row["advice"])


def no_value(metric: str) -> NoValue:
    needs_probabilities = issubclass(metric_class(metric) or Metric, ProbabilityMetric)
    return NoValue(metric=metric, needs_probabilities=needs_probabilities, outcome=outcome_of(metric))


def not_above_random(row: Row, standings: Mapping[str, Row]) -> NotAboveRandom | None:
    """Apply the gate's rule to a row of `comparisons` whose `versus` is `random`."""
    definition = metric_class(row["metric"])
    if definition and not (issubclass(definition, RankingMetric) and definition.higher_is_better):
        return None
    random_value = standings["random"]["value"]
    if row["ci_low"] is not None:
        lead = required_lead(random_value, definition.bounds if definition else (0.0, math.inf))
        reach = row["difference"] - row["ci_low"]
        standard_error = reach / float(t_quantile((1 + CONFIDENCE) / 2, row["users"]))
        if is_lead_shown(row["difference"] - lead, max(standard_error, 0.0), row["users"]):
            return None
    value = standings[row["model"]]["value"]
    return NotAboveRandom(model=row["model"], metric=row["metric"], value=value, random_value=random_value)


def reversals(comparisons: pl.DataFrame) -> Iterator[Reversal]:
    """Yield the orders that sampling reverses, from the rows of `comparisons` for one metric."""
    in_full = comparisons.filter(candidates=FULL).rows_by_key(["model", "versus"], named=True, unique=True)
    for sampled in comparisons.filter("reversed").rows(named=True):
        pair = sampled["model"], sampled["versus"]
        full = in_full[pair]
        lead = -full["difference"] if is_lower_better(sampled["metric"]) else full["difference"]
        better, worse = pair if lead > 0 else reversed(pair)
        reversal = Reversal(
            model=better,
            versus=worse,
            metric=sampled["metric"],
            candidates=sampled["candidates"],
            is_clear_in_full=bool(full["winner"]),
            is_clear_in_sample=bool(sampled["winner"]),
        )
        yield reversal if reversal.is_clear else replace(reversal, level="routine")


def other_winners(
    best: str, by_metric: Iterable[Sequence[Gap]], harms: Collection[str], models: Collection[str]
) -> Iterable[OtherWinner]:
    """Return, for each outcome, the model that most clearly beats `best` on the first metric where one does."""
    by_outcome: dict[str | None, OtherWinner] = {}
    for gaps in by_metric:
        lost = [gap for gap in both_ways(gaps) if gap.versus == best and gap.winner == gap.model]
        for gap in sorted(lost, key=lambda gap: -abs(gap.difference)):
            outcome = outcome_of(gap.evidence)
            if gap.model in models or outcome not in harms:  # A baseline that finds nothing does no harm.
                by_outcome.setdefault(
                    outcome, OtherWinner(model=gap.model, outcome=outcome, is_harm=outcome in harms, gap=gap)
                )
    return by_outcome.values()


def ties_matter(row: Row) -> bool:
    """Return whether the order within ties could move a row of `metrics` by enough to mention."""
    return row["best"] is not None and bool(row["best"] - row["worst"] > _TIES_WORTH_TELLING * row["value"])
