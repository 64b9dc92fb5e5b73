"""What `run` prints: the answer, the table behind it, and what needs attention."""

import datetime as dt
from collections.abc import Iterator, Mapping
from pathlib import Path

from eval_core.cli.blocks import Block, Grid, GridRow, Line, show
from eval_core.cli.markdown_file import error_line
from eval_core.cli.output import UNLIMITED, number, print_json, say, terminal_width
from eval_core.cli.printing.findings import line_per_finding, line_per_kind
from eval_core.cli.printing.leaderboard import leaderboard
from eval_core.cli.printing.standings import standings
from eval_core.common.plurals import counted
from eval_core.pipeline.night.nightly import Night
from eval_core.results import Row
from eval_core.results.findings import (
    FewUsersScored,
    Finding,
    OnDate,
    OtherWinner,
    Refused,
    StepOfRecipe,
    SuspectedLeak,
)
from eval_core.results.view import Results, window_days
from eval_core.warehouse.runs import Run

_POOLED = "pooled"


def print_night(night: Night, *, verbose: bool) -> None:
    show(night_blocks(night, terminal_width(), verbose=verbose))
    if night.runs:
        say(stderr=True)
    if night.unchanged:
        dates = night.unchanged[0] if len(night.unchanged) == 1 else f"{len(night.unchanged)} dates"
        say(f"The inputs of {dates} have not changed, so the stored results stand.", stderr=True)
    if night.runs and not verbose:
        say("--verbose adds every metric, date and count.", "dim", stderr=True)
    if night.runs and night.report:
        is_below_here = night.report.is_relative_to(Path.cwd())
        page = night.report.relative_to(Path.cwd()) if is_below_here else night.report
        say(f"The report on the newest date is {page}", "dim", stderr=True)


def print_night_as_json(night: Night, *, verbose: bool) -> None:
    """Print every run's rows of `metrics`. Findings go to standard error."""
    print_json([row for results in night.results.values() for row in results.metrics.to_dicts()])
    # A refusal follows as an error, with its cause.
    findings = [finding for finding in _findings(night, verbose=verbose) if finding.kind != Refused.kind]
    for line in line_per_finding(findings) if verbose else line_per_kind(findings):
        say(*line, stderr=True)


def night_for_markdown(night: Night, *, verbose: bool = False) -> Iterator[Block]:
    """Yield what the terminal shows. Faults and alerts come first, as a reader sees no exit status."""
    yield from map(error_line, night.faults)
    yield from alert_lines(night)
    yield from night_blocks(night, UNLIMITED, verbose=verbose)
    yield from map(Line, night.notes)


def alert_lines(night: Night) -> list[Line]:
    return [Line(f"Alert: {alert.message}", "bold yellow") for alert in night.alerts]


def night_blocks(night: Night, width: int, *, verbose: bool = False) -> Iterator[Block]:
    """Yield the answer, the standings and what needs attention. `verbose` adds every metric and finding."""
    if not night.runs:
        return
    answer = night.answer
    findings = _findings(night, verbose=verbose)
    for finding in findings:
        if finding.kind == FewUsersScored.kind:  # It changes what the answer is about, and so comes first.
            yield Line(f"{finding}\n", "bold yellow")
    yield Line(answer.headline, "bold")
    yield from (Line(sentence) for sentence in (*answer.details, answer.next_step) if sentence)
    if answer.windows_needed and not night.answering_results.incomplete_because:
        yield Line(f"  {_backtest_command(night, answer.windows_needed)}")
    yield Line()
    yield from standings(night.answering_results, answer)
    yield Line(_scope(night), "dim")
    if verbose:
        yield from _every_metric(night, width)

    untold = [finding for finding in findings if not _is_told(finding, night, verbose=verbose)]
    if untold:
        yield Line()
        yield from line_per_finding(untold) if verbose else line_per_kind(untold)


def _backtest_command(night: Night, windows: int) -> str:
    """Return the command that pools so many windows, which end with the answer's and do not overlap."""
    last = night.pooled.windows[-1].date if night.pooled else night.runs[-1].date
    days = window_days(night.runs[-1].facts)
    first = last - dt.timedelta(days=days * (windows - 1))
    return f"nightrank run --date {first} --until {last} --every {days}d"


def _is_told(finding: Finding, night: Night, *, verbose: bool) -> bool:
    """Return whether the lines above the findings, or the error below them, say it already."""
    if finding.kind in (FewUsersScored.kind, Refused.kind, OtherWinner.kind):
        return True
    has_step = finding.kind in (SuspectedLeak.kind, StepOfRecipe.kind)
    # The answer words the step of only one model, and names the others.
    in_answer = [step["model"] for step in night.answering_results.leak_steps]
    return has_step and finding.model in in_answer and not (verbose and len(in_answer) > 1)


def _findings(night: Night, *, verbose: bool) -> list[Finding]:
    """Return those that need attention, each from the newest date that has its kind for its model.

    With `verbose`, the last date's routine findings are among them.
    """
    findings: list[Finding] = []
    told: set[tuple[str, str | None]] = set()
    for run, results in reversed(night.results.items()):
        is_last = run is night.runs[-1]
        new = [
            finding
            for finding in results.findings
            if (finding.kind, finding.model) not in told
            and (finding.level != "routine" or (verbose and is_last))
        ]
        told |= {(finding.kind, finding.model) for finding in new}
        findings += (_dated(finding, run, night) for finding in new)
    return findings


def _dated(finding: Finding, run: Run, night: Night) -> Finding:
    """Return the finding with its date, unless every date has just the same."""
    is_on_every_date = all(finding in results.findings for results in night.results.values())
    return finding if is_on_every_date else OnDate.of(run.date, finding)


def _scope(night: Night) -> str:
    """Return what the table of standings rests on."""
    if not night.pooled:
        return _describe_window(night.runs[-1], night.answering_results)
    windows = night.pooled.windows
    users = max(row["users"] or 0 for row in night.pooled.results.standings.values())
    return f"{len(windows)} windows of {counted(night.pooled.window_days, 'day')}: {counted(users, 'user')} scored."


def _describe_window(run: Run, results: Results) -> str:
    counts = results.counts[None]
    return (
        f"{counted(window_days(run.facts), 'day')} from {run.date}: {counted(counts['users'], 'user')} scored "
        f"({counts['users_cold']:,} without a history), "
        f"over a catalogue of {counted(counts['catalogue_items'], 'item')}."
    )


def _every_metric(night: Night, width: int) -> Iterator[Block]:
    """Yield the main metric by date if there are several, and then all that the last date measured."""
    last = night.runs[-1]
    results = night.results[last]
    yield Line()
    if len(night.runs) > 1:
        yield from (_trend(night), Line())
    yield Line(f"Every metric on {last.date}", "bold")
    if night.pooled:
        yield Line(_describe_window(last, results), "dim")
    yield from leaderboard(results, width, night.answer.order)
    for model, stages in results.stages.items():
        yield Line(f"\n{model}: {stages.headline}")


def _trend(night: Night) -> Grid:
    by_label = {
        f"{run.date} (provisional)" if results.incomplete_because else str(run.date): results
        for run, results in night.results.items()
    }
    if night.pooled:
        by_label[_POOLED] = night.pooled.results
    newest_first = list(reversed(by_label.values()))
    scored = (model for results in newest_first for model in results.standings)
    models = list(dict.fromkeys([*night.answer.order, *scored]))
    rows = [
        GridRow([label, *_values(results.standings, models)], "bold" if label == _POOLED else "")
        for label, results in by_label.items()
    ]
    return Grid([newest_first[0].metric, *models], rows)


def _values(by_model: Mapping[str, Row], models: list[str]) -> list[str]:
    return [number(by_model[model]["value"]) if model in by_model else "" for model in models]
