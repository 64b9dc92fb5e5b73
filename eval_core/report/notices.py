"""The box "Before you rely on it": a run's findings with a link each, and the gate's verdicts."""

import datetime as dt
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from eval_core.common.plurals import counted
from eval_core.report.glossary import without_keys
from eval_core.report.published_rows import PublishedRows, ReportedRun
from eval_core.results.findings import (
    CurveNote,
    FewUsersScored,
    Finding,
    IncompleteWindow,
    NoReward,
    NotableCount,
    NotAboveRandom,
    NoValue,
    SuspectedLeak,
    one_per_kind,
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
    date: dt.date | None = None  # the date that its link opens, if that is another


def notices(run: ReportedRun, rows: PublishedRows) -> list[Notice]:
    """Return the lines of the box for one date."""
    results = run.results
    of_findings = [
        *_summarised(results.found(FewUsersScored), "quality"),
        *_refusals(run),
        *_leaks(results),
        *_summarised(results.found(IncompleteWindow), "quality"),
        *_summarised(results.found(NoValue), "metrics"),
        *_summarised(results.found(NotableCount), "quality"),
        *_summarised(results.found(CurveNote), "reward"),
        *_summarised(results.found(NoReward), "reward"),
        *_summarised(results.found(NotAboveRandom), "standings"),
        *_falls(run, rows),
    ]
    if not any(notice.tone == "fault" for notice in of_findings):
        of_findings.append(Notice("The window is complete, and no model was refused.", "quality", "sound"))
    return [*of_findings, *_changed_pick(run, rows), *_verdicts(run), *_unranked(results)]


def short_warning(results: Results, lines: Sequence[Notice]) -> str | None:
    """Return the box's faults in one line, for a screen so narrow that the box lies below its edge."""
    faults = sum(notice.tone == "fault" for notice in lines)
    if not faults:
        return None
    refusal = f"{_were_refused(results.refused, most=3)}. " if results.refused else ""
    return f"{refusal}Read {counted(faults, 'warning')} before you rely on this answer."


def stale_after(rows: PublishedRows) -> dt.datetime:
    """Return when the next date's results are overdue, going by how far apart recent dates are."""
    steps = [later - earlier for earlier, later in pairwise(rows.trend_runs["date"][-_RECENT_DATES:])]
    end: dt.datetime = rows.trend_runs["window_end"][-1]
    step: dt.timedelta = median_low(steps or [dt.timedelta(days=1)])
    return end.replace(tzinfo=dt.UTC) + step + _GRACE


def _summarised(findings: Iterable[Finding], section: str) -> Iterator[Notice]:
    """Yield one line for each kind of finding that is not routine."""
    for summary in one_per_kind(finding for finding in findings if finding.level != "routine"):
        yield Notice(without_keys(summary.text), section, summary.level)


def _refusals(run: ReportedRun) -> Iterator[Notice]:
    # The stored cause may quote a user's id, so it stays off the page.
    if refused := run.results.refused:
        models = f"select unnest(models, recursive := true) from runs where run_id = '{run.facts['run_id']}'"
        query = f"select name, refused from ({models}) where refused != ''"
        text = f"{_were_refused(refused, most=12)} and not scored. To see why, run:"
        yield Notice(text, "quality", command=f'nightrank sql "{query}"')


def _were_refused(models: Sequence[str], most: int) -> str:
    return f"{listed(models, most)} {'was' if len(models) == 1 else 'were'} refused"


def _leaks(results: Results) -> Iterator[Notice]:
    if suspects := [leak.model for leak in results.found(SuspectedLeak)]:
        yield Notice(f"{listed(suspects)} may have been trained on days of the window.", "leaks")


def _falls(run: ReportedRun, rows: PublishedRows) -> Iterator[Notice]:
    if are_falls_judged(run.facts):
        earlier = rows.earlier_values(run).group_by("model").agg("value")
        yield from _summarised(run.results.falls(dict(earlier.rows())), "trend")


def _changed_pick(run: ReportedRun, rows: PublishedRows) -> Iterator[Notice]:
    previous = rows.run_before(run)
    if previous and previous.results.answer.model != run.results.answer.model:
        text = (
            f"The previous date, {previous.date}, had a different answer: “{previous.results.answer.title}”."
        )
        yield Notice(text, "answer", "doubt", date=previous.date)


def _verdicts(run: ReportedRun) -> Iterator[Notice]:
    for (verdict,), rows in run.verdicts.group_by("verdict", maintain_order=True):
        pairs = [f"{model} against {baseline}" for model, baseline in rows["model", "baseline"].rows()]
        verb = {"pass": "passed", "fail": "failed"}.get(str(verdict), "could not decide on")
        tone = "sound" if verdict == "pass" else "doubt"
        yield Notice(f"The gate {verb} {listed(pairs)}.", "verdicts", tone)


def _unranked(results: Results) -> Iterator[Notice]:
    if unranked := sorted(set(results.sampled["model"]) - results.standings.keys()):
        text = f"The standings leave out {listed(unranked)}, for lack of results over the full catalogue."
        yield Notice(text, "sampled", "doubt")
