"""What a night's runs found, for a person."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from eval_core.cli.output import number, print_table, say
from eval_core.cli.printing.leaderboard import print_counts, print_leaderboard, print_reversals
from eval_core.gate.answer import UNSAMPLED, answer_of_run
from eval_core.metrics.segments import ALL
from eval_core.pipeline.night.nightly import Night
from eval_core.report.findings import describe_provisional, describe_scope
from eval_core.report.unscored import few_scored_in_run
from eval_core.warehouse.runs import Run


def print_night(night: Night) -> None:
    print_few_scored(night.runs)
    if night.runs:
        _print_answer(night.runs[-1])
    if len(night.runs) > 1:
        _print_trend(night.runs)
    if night.runs:
        _print_run(night.runs[-1])
    if night.unchanged:
        dates = night.unchanged[0] if len(night.unchanged) == 1 else f"{len(night.unchanged)} dates"
        say(f"The inputs of {dates} have not changed, so nothing was added.", stderr=True)
    if night.report:
        here = night.report.is_relative_to(Path.cwd())
        page = night.report.relative_to(Path.cwd()) if here else night.report
        say(f"The report on the newest date is {page}", "dim", stderr=True)


def print_few_scored(runs: Sequence[Run], *, stderr: bool = False) -> None:
    """Warn once, of the newest date that scores few of its users."""
    for run in reversed(runs):
        if warning := few_scored_in_run(run.facts, run.table("data_quality")):
            date = f"{run.facts['date']}: " if len(runs) > 1 else ""
            say(f"{date}{warning}\n", "bold yellow", stderr=stderr)
            return


def _print_answer(run: Run) -> None:
    tables = {
        name: run.table(name) for name in ("metrics", "comparisons", "exposure", "leaks") if run.has(name)
    }
    answer = answer_of_run(run.facts["main_metric"], **tables, models=run.models)
    say(answer.headline, "bold")
    for sentence in filter(None, (*answer.details, answer.next_step)):
        say(sentence)
    say()


def _main_values(run: Run) -> dict[str, float]:
    rows = run.table("metrics").filter(
        pl.col("candidates").is_in(UNSAMPLED), metric=run.facts["main_metric"], segment=ALL
    )
    return dict(rows.sort("value", descending=True)["model", "value"].rows())


def _print_trend(runs: Sequence[Run]) -> None:
    values = [_main_values(run) for run in runs]
    models = list(dict.fromkeys(model for own in reversed(values) for model in own))
    rows = (
        [
            f"{run.facts['date']}{'' if run.facts['complete'] else ' (provisional)'}",
            *map(number, map(own.get, models)),
        ]
        for run, own in zip(runs, values, strict=True)
    )
    print_table([runs[-1].facts["main_metric"], *models], rows)
    say()


def _print_run(run: Run) -> None:
    facts, quality = run.facts, run.table("data_quality")
    say(describe_scope(facts, quality), "bold")
    if not facts["complete"]:
        say(describe_provisional(facts), "yellow")
    say()
    lists = [name for name, model in run.models.items() if model["kind"] == "lists"]
    main = facts["main_metric"]
    print_leaderboard(run.table("metrics"), main, lists, every_sampled=False)
    print_reversals(run.table("comparisons"), main)
    print_counts(quality)
