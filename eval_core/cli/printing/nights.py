"""What a night's runs found, for a person."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from eval_core.cli.blocks import Block, Grid, GridRow, Line, show
from eval_core.cli.markdown_file import error_line
from eval_core.cli.output import UNLIMITED, number, print_json, say, terminal_width
from eval_core.cli.printing.leaderboard import finding_lines, leaderboard
from eval_core.pipeline.night.nightly import Night
from eval_core.results import Row
from eval_core.results.answer import Answer
from eval_core.results.findings import FewUsersScored, IncompleteWindow, Refused
from eval_core.results.phrases import counted
from eval_core.results.view import Results, window_days

_POOLED = "pooled"


def print_night(night: Night) -> None:
    show(_night_blocks(night, terminal_width()))
    if night.unchanged:
        dates = night.unchanged[0] if len(night.unchanged) == 1 else f"{len(night.unchanged)} dates"
        say(f"The inputs of {dates} have not changed, so nothing was added.", stderr=True)
    if night.report:
        is_below_here = night.report.is_relative_to(Path.cwd())
        page = night.report.relative_to(Path.cwd()) if is_below_here else night.report
        say(f"The report on the newest date is {page}", "dim", stderr=True)


def print_night_as_json(night: Night) -> None:
    """Print every run's rows of `metrics`. The findings of the last go to standard error."""
    print_json([row for results in night.results.values() for row in results.metrics.to_dicts()])
    if night.runs:
        # A refusal follows as an error, with its cause.
        findings = finding_lines(night.results[night.runs[-1]].findings, but=(FewUsersScored, Refused))
        for line in (*_few_scored(night), *findings):
            say(*line, stderr=True)


def night_for_markdown(night: Night) -> Iterator[Block]:
    """Yield what the terminal shows. Faults and alerts come first, as a reader sees no exit status."""
    yield from map(error_line, night.faults)
    yield from alert_lines(night)
    yield from _night_blocks(night, UNLIMITED)
    yield from map(Line, night.notes)


def alert_lines(night: Night) -> list[Line]:
    return [Line(f"Alert: {alert.message}", "bold yellow") for alert in night.alerts]


def _night_blocks(night: Night, width: int) -> Iterator[Block]:
    """Yield the answer, a trend if the night had several dates, and the leaderboard of its last."""
    if not night.runs:
        return
    answer = night.answer
    yield from _few_scored(night)
    yield Line(answer.headline, "bold")
    yield from (Line(sentence) for sentence in (*answer.details, answer.next_step) if sentence)
    yield Line()
    if len(night.runs) > 1:
        yield from (_trend(night), Line())
    last = night.runs[-1]
    yield from _one_run(last.facts, night.results[last], answer, width)


def _few_scored(night: Night) -> list[Line]:
    """Warn once, of the newest date that scores few of its users."""
    for run, results in reversed(night.results.items()):
        if results.few_scored:
            date = f"{run.date}: " if len(night.runs) > 1 else ""
            return [Line(f"{date}{results.few_scored}\n", "bold yellow")]
    return []


def _trend(night: Night) -> Grid:
    by_label = {
        f"{run.date} (provisional)" if results.incomplete_because else str(run.date): results
        for run, results in night.results.items()
    }
    if night.pooled:
        by_label[_POOLED] = night.pooled.results
    newest_first = list(reversed(by_label.values()))
    models = list(dict.fromkeys(model for results in newest_first for model in results.standings))
    rows = [
        GridRow([label, *_values(results.standings, models)], "bold" if label == _POOLED else "")
        for label, results in by_label.items()
    ]
    return Grid([newest_first[0].metric, *models], rows)


def _values(standings: Mapping[str, Row], models: list[str]) -> list[str]:
    return [number(standings[model]["value"]) if model in standings else "" for model in models]


def _one_run(facts: Row, results: Results, answer: Answer, width: int) -> Iterator[Block]:
    counts = results.counts[None]
    yield Line(
        f"{facts['date']}, {window_days(facts)}-day window: {counted(counts['users'], 'user')} "
        f"({counts['users_cold']:,} cold), {counted(counts['relevant_pairs'], 'relevant pair')}, "
        f"{counted(counts['catalogue_items'], 'item')}",
        "bold",
    )
    yield from finding_lines(results.found(IncompleteWindow))
    yield Line()
    yield from leaderboard(results, every_sampled=False, width=width)
    for model, stages in results.stages.items():
        yield Line(f"{model}: {stages.headline}")
    # The others are told above, except for a refusal, which follows as an error.
    told = " ".join(answer.details)
    untold = [finding for finding in results.findings if str(finding) not in told]
    yield from finding_lines(untold, but=(FewUsersScored, IncompleteWindow, Refused))
