"""What `check` prints."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from eval_core.cli.output import print_table, say
from eval_core.configuration import Configuration
from eval_core.engine.quality import describe_count, quality_rows, without_twins
from eval_core.events.calendar import Window
from eval_core.hiding import redact
from eval_core.pipeline.inspecting.checking import Checked, ModelCheck
from eval_core.results import Row
from eval_core.results.few_scored import few_scored
from eval_core.results.phrases import counted, listed
from eval_core.tasks import Task

_MOST_ROWS = 20
_TOLD_IF_ZERO = ("users_served", "requests_served", "list_rows_outside_catalogue")


def print_checked(checked: Checked, configuration: Configuration) -> None:
    if checked.counts:
        _print_few_scored(checked, configuration.task)
    _print_log(checked, configuration)
    if checked.window:
        _print_window(checked.window, checked, configuration)
    if checked.models:
        _print_models(checked, configuration.task)
        _print_gate(checked.models, configuration.gate.metric)
    if checked.experiments is not None and len(checked.experiments):
        _print_experiments(checked.experiments)


def _print_experiments(rows: pl.DataFrame) -> None:
    lifts = rows["lift"].to_list()
    say(
        f"\nExperiments: {rows['experiment'].n_unique():,}, on {listed(rows['kpi'].unique().sort().to_list())}",
        "bold",
    )
    say(f"Their lifts are read as {min(lifts):+.1%} to {max(lifts):+.1%}.")


def _print_few_scored(checked: Checked, task: Task) -> None:
    if finding := few_scored(task, checked.log.counts | checked.counts):
        say(f"{finding}\n", "bold yellow")


def _print_log(checked: Checked, configuration: Configuration) -> None:
    log = checked.log
    timeline = checked.timeline
    files = counted(log.files_read + log.files_unchanged, "file")
    say(f"Log: {files}, {timeline.first_day} to {timeline.last_day}", "bold")
    say("Columns: " + ", ".join(f"{role} = {name}" for role, name in log.columns.items()))
    say(f"Times: {log.time_format}; days follow {configuration.timezone}")
    _print_counts(log.counts | {"events_in_future": timeline.events_in_future}, configuration.task)
    for note in log.marker_notes():
        say(note, "yellow")
    if "event" in log.columns:
        has_grades = configuration.relevance.events is not None
        commonest = checked.event_kinds.head(_MOST_ROWS).rows(named=True)
        rows = (_event_cells(kind, has_grades=has_grades) for kind in commonest)
        _print_rows(["event", "events", "grade" if has_grades else "", ""], rows, len(checked.event_kinds))


def _event_cells(kind: Row, *, has_grades: bool) -> list[str]:
    notes = []
    if not kind["is_mapped"]:
        notes.append("not in the rule")
    if kind["makes_seen"]:
        notes.append("counts as seen")
    grade = f"{kind['grade']:g}" if has_grades else ""
    return [kind["event"] or "(none)", f"{kind['events']:,}", grade, ", ".join(notes)]


def _print_window(window: Window, checked: Checked, configuration: Configuration) -> None:
    state = f"incomplete, as {window.incomplete_because}" if window.incomplete_because else "complete"
    say(f"\nWindow: {window}, {state}", "bold")
    say(f"Task: {configuration.task.name}; baselines: {', '.join(configuration.baselines)}")
    if eligibility := configuration.eligibility:
        matched = f", matched on {listed(eligibility.match, most=None)}" if eligibility.match else ""
        say(f"Eligibility: {redact(eligibility.path)}{matched}")
    if checked.attributes:
        say(f"Items have: {', '.join(checked.attributes)}")
    _print_counts(checked.counts, configuration.task)
    commonest = checked.grades.top_k(_MOST_ROWS, by="pairs").sort("grade")
    rows = ([f"{grade:g}", f"{pairs:,}"] for grade, pairs in commonest.rows())
    _print_rows(["grade", "relevant pairs"], rows, len(checked.grades))
    if checked.outcomes:
        say()
        sizes = (
            [
                name,
                f"{size.users:,}",
                f"{size.pairs:,}",
                f"{size.grades:,.2f}",
                "a harm" * (name in configuration.harms),
            ]
            for name, size in checked.outcomes.items()
        )
        print_table(["outcome", "users", "relevant pairs", "sum of grades", ""], sizes)


def _print_models(checked: Checked, task: Task) -> None:
    for name, model in checked.models.items():
        declaration = model.declaration
        if not declaration:  # a baseline
            continue
        origin = f"{declaration.kind} from {declaration.path}"
        say(f"\nModel {name}: {origin}, trained until {declaration.trained_until} UTC", "bold")
        if model.reading:
            say(f"Columns: {model.reading}")
        quality = quality_rows({None: checked.counts, name: model.counts}, task).filter(model=name)
        _print_quality(without_twins(quality).rows(named=True))
        if model.leak:
            say(model.leak, "yellow")


def _print_gate(models: Mapping[str, ModelCheck], metric: str) -> None:
    say(f"\nGate: the smallest loss of {metric} that one window can detect", "bold")
    for name, model in models.items():
        if model.detectable_loss is not None:
            advice = f" To pass an honest retrain, set under [gate]: {model.advice}" if model.advice else ""
            say(f"About {model.detectable_loss:.1%} against {name}.{advice}")
        elif not model.declaration or model.declaration.kind != "candidates":
            say(f"Too few users have a hit from {name} to detect any.")


def _print_counts(counts: Mapping[str, int], task: Task) -> None:
    _print_quality(quality_rows({None: counts}, task).rows(named=True))


def _print_quality(rows: Sequence[Row]) -> None:
    for row in rows:
        if row["count"] or row["name"] in _TOLD_IF_ZERO:
            say(describe_count(row["count"], row["out_of"], row["meaning"]))


def _print_rows(headers: list[str], rows: Iterable[list[str]], total: int) -> None:
    say()
    print_table(headers, rows, left=(0, 3))
    if total > _MOST_ROWS:
        say(f"and {total - _MOST_ROWS:,} rarer ones", "dim")
