"""What a night's runs found, for a person."""

from collections.abc import Sequence
from pathlib import Path

from eval_core.cli.output import number, print_json, print_table, say
from eval_core.cli.printing.leaderboard import print_findings, print_leaderboard
from eval_core.pipeline.night.nightly import Night
from eval_core.results import Row
from eval_core.results.findings import FewUsersScored, IncompleteWindow, Refused
from eval_core.results.phrases import counted
from eval_core.results.view import Results, window_days
from eval_core.warehouse.runs import Run


def print_night(night: Night) -> None:
    """Print the answer and the leaderboard of the night's last date, after a trend if it had several."""
    if night.runs:
        by_run = _results_by_run(night.runs)
        last = night.runs[-1]
        _print_few_scored(by_run)
        _print_answer(by_run[last])
        if len(by_run) > 1:
            _print_trend(by_run, by_run[last].metric)
        _print_run(last.facts, by_run[last])
    if night.unchanged:
        dates = night.unchanged[0] if len(night.unchanged) == 1 else f"{len(night.unchanged)} dates"
        say(f"The inputs of {dates} have not changed, so nothing was added.", stderr=True)
    if night.report:
        is_below_here = night.report.is_relative_to(Path.cwd())
        page = night.report.relative_to(Path.cwd()) if is_below_here else night.report
        say(f"The report on the newest date is {page}", "dim", stderr=True)


def print_night_as_json(night: Night) -> None:
    """Print every run's rows of `metrics`. The findings of the last go to standard error."""
    by_run = _results_by_run(night.runs)
    _print_few_scored(by_run, stderr=True)
    print_json([row for results in by_run.values() for row in results.metrics.to_dicts()])
    if night.runs:
        # A refusal follows as an error, with its cause.
        print_findings(by_run[night.runs[-1]].findings, but=(FewUsersScored, Refused), stderr=True)


def _results_by_run(runs: Sequence[Run]) -> dict[Run, Results]:
    return {run: Results.of_run(run.facts, run) for run in runs}


def _print_few_scored(by_run: dict[Run, Results], *, stderr: bool = False) -> None:
    """Warn once, of the newest date that scores few of its users."""
    for run, results in reversed(by_run.items()):
        if results.few_scored:
            date = f"{run.date}: " if len(by_run) > 1 else ""
            say(f"{date}{results.few_scored}\n", "bold yellow", stderr=stderr)
            return


def _print_answer(results: Results) -> None:
    answer = results.answer
    say(answer.headline, "bold")
    for sentence in filter(None, (*answer.details, answer.next_step)):
        say(sentence)
    say()


def _print_trend(by_run: dict[Run, Results], metric: str) -> None:
    newest_first = reversed(by_run.values())
    models = list(dict.fromkeys(model for results in newest_first for model in results.standings))
    rows = []
    for run, results in by_run.items():
        date = f"{run.date} (provisional)" if results.incomplete_because else str(run.date)
        values = {model: row["value"] for model, row in results.standings.items()}
        rows.append([date, *(number(values.get(model)) for model in models)])
    print_table([metric, *models], rows)
    say()


def _print_run(facts: Row, results: Results) -> None:
    counts = results.counts[None]
    say(
        f"{facts['date']}, {window_days(facts)}-day window: {counted(counts['users'], 'user')} "
        f"({counts['users_cold']:,} cold), {counted(counts['relevant_pairs'], 'relevant pair')}, "
        f"{counted(counts['catalogue_items'], 'item')}",
        "bold",
    )
    print_findings(results.found(IncompleteWindow))
    say()
    print_leaderboard(results, every_sampled=False)
    for model, stages in results.stages.items():
        say(f"{model}: {stages.headline}")
    # The others are told above, except for a refusal, which follows as an error.
    untold = [finding for finding in results.findings if str(finding) not in results.answer.details]
    print_findings(untold, but=(FewUsersScored, IncompleteWindow, Refused))
