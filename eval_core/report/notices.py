"""The box beside the answer: a run's findings, grouped and with a link each, and the gate's verdicts."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from eval_core.report.glossary import without_keys
from eval_core.report.published_rows import PublishedRows, ReportedRun
from eval_core.results.findings import (
    CurveNote,
    FewUsersScored,
    IncompleteWindow,
    NotableCount,
    NotAboveRandom,
    NoValue,
    SuspectedLeak,
)
from eval_core.results.phrases import listed
from eval_core.results.view import Results, are_falls_judged

_GRACE = dt.timedelta(days=2)
_RECENT_DATES = 8  # from which the usual step between dates is taken


@dataclass(frozen=True)
class Notice:
    """One line of the box."""

    text: str
    section: str  # where the page says more
    tone: str = "fault"  # a finding's level, or "sound"
    command: str | None = None


def notices(run: ReportedRun, rows: PublishedRows) -> list[Notice]:
    results = run.results
    of_findings = [
        *(Notice(without_keys(str(few)), "quality") for few in results.found(FewUsersScored)),
        *_refusals(run),
        *_leaks(results),
        *(Notice(str(window), "quality") for window in results.found(IncompleteWindow)),
        *(Notice(str(metric), "metrics") for metric in results.found(NoValue)),
        *_counts(results),
        *_curve_faults(results),
        *_not_above_random(results),
        *_falls(run, rows),
    ]
    if not any(notice.tone == "fault" for notice in of_findings):
        of_findings.append(Notice("The window is complete, and no model was refused.", "quality", "sound"))
    return [*of_findings, *_verdicts(run), *_unranked(results)]


def stale_after(rows: PublishedRows) -> dt.datetime:
    """Return when the next date's results are overdue, going by how far apart recent dates are."""
    steps = [later - earlier for earlier, later in pairwise(rows.trend_runs["date"][-_RECENT_DATES:])]
    end: dt.datetime = rows.trend_runs["window_end"][-1]
    step: dt.timedelta = median_low(steps or [dt.timedelta(days=1)])
    return end.replace(tzinfo=dt.UTC) + step + _GRACE


def _refusals(run: ReportedRun) -> Iterator[Notice]:
    # The stored cause may quote a user's id, so it stays off the page.
    if refused := run.results.refused:
        query = f"select unnest(models).refused from runs where run_id = '{run.facts['run_id']}'"
        text = f"Refused, and so not scored: {listed(refused, most=12)}. To see why:"
        yield Notice(text, "quality", command=f'nightrank sql "{query}"')


def _leaks(results: Results) -> Iterator[Notice]:
    if suspects := [leak.model for leak in results.found(SuspectedLeak)]:
        yield Notice(f"Suspected of training on the days that judge it: {listed(suspects)}.", "leaks")


def _counts(results: Results) -> Iterator[Notice]:
    """Yield a line for each kind of count that is not routine, on the model that has most of it."""
    by_kind: dict[str, list[NotableCount]] = defaultdict(list)
    for finding in sorted(results.found(NotableCount), key=lambda finding: -finding.count):
        if finding.level != "routine":
            by_kind[finding.kind].append(finding)
    for largest, *others in by_kind.values():
        text = without_keys(str(largest))
        if others:
            text += f" This also affects {listed([str(other.model) for other in others], most=2)}."
        yield Notice(text, "quality", largest.level)


def _curve_faults(results: Results) -> Iterator[Notice]:
    faults = (note for note in results.found(CurveNote) if note.level != "routine")
    yield from (Notice(without_keys(str(fault)), "reward") for fault in faults)


def _not_above_random(results: Results) -> Iterator[Notice]:
    if models := [finding.model for finding in results.found(NotAboveRandom)]:
        yield Notice(f"Not clearly above random: {listed(models)}. Check the output and its ids.", "answer")


def _falls(run: ReportedRun, rows: PublishedRows) -> Iterator[Notice]:
    if are_falls_judged(run.facts):
        earlier = rows.earlier_values(run).group_by("model").agg("value")
        yield from (Notice(str(fall), "trend") for fall in run.results.falls(dict(earlier.rows())))


def _verdicts(run: ReportedRun) -> Iterator[Notice]:
    for (verdict,), rows in run.verdicts.group_by("verdict", maintain_order=True):
        pairs = [f"{model} against {baseline}" for model, baseline in rows["model", "baseline"].rows()]
        verb = {"pass": "passed", "fail": "failed"}.get(str(verdict), "could not decide on")
        yield Notice(
            f"The gate {verb} {listed(pairs)}.", "verdicts", "sound" if verdict == "pass" else "doubt"
        )


def _unranked(results: Results) -> Iterator[Notice]:
    if unranked := sorted(set(results.sampled["model"]) - results.standings.keys()):
        text = f"Not ranked here, for lack of results over the full catalogue: {listed(unranked)}."
        yield Notice(text, "sampled", "doubt")
