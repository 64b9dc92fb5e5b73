"""What `check` prints."""

from collections.abc import Iterable, Mapping

from eval_core.cli.output import print_table, say
from eval_core.configuration import Configuration
from eval_core.engine.quality import describe_count, quality_rows, without_twins
from eval_core.events.calendar import Window
from eval_core.pipeline.inspecting.checking import Checked, ModelCheck
from eval_core.results.few_scored import few_scored

_MOST_ROWS = 20


def print_checked(checked: Checked, configuration: Configuration) -> None:
    if checked.counts:
        _print_few_scored(checked, configuration)
    _print_log(checked, configuration)
    if checked.window:
        _print_window(checked.window, checked, configuration)
    if checked.models:
        _print_models(checked.models, checked.counts, configuration)


def _print_few_scored(checked: Checked, configuration: Configuration) -> None:
    if warning := few_scored(configuration.task, checked.log.counts | checked.counts):
        say(f"{warning}\n", "bold yellow")


def _print_log(checked: Checked, configuration: Configuration) -> None:
    log, timeline = checked.log, checked.timeline
    files = log.files_read + log.files_unchanged
    say(f"Log: {files:,} file{'s' * (files != 1)}, {timeline.first_day} to {timeline.last_day}", "bold")
    say("Columns: " + ", ".join(f"{role} = {name}" for role, name in log.columns.items()))
    say(f"Times: {log.time_unit}; days follow {configuration.timezone}")
    _print_counts(log.counts | {"events_in_future": timeline.events_in_future})
    if "event" in log.columns:
        graded = configuration.relevance.events is not None
        rows = (
            [
                row["event"] or "(none)",
                f"{row['events']:,}",
                f"{row['grade']:g}" if graded else "",
                _notes(row),
            ]
            for row in checked.event_kinds.head(_MOST_ROWS).rows(named=True)
        )
        _print_rows(["event", "events", "grade" * graded, ""], rows, len(checked.event_kinds))


def _notes(kind: Mapping[str, object]) -> str:
    return ", ".join(
        ["not in the rule"] * (not kind["is_mapped"]) + ["counts as seen"] * bool(kind["makes_seen"])
    )


def _print_window(window: Window, checked: Checked, configuration: Configuration) -> None:
    state = f"incomplete, as {window.incomplete_because}" if window.incomplete_because else "complete"
    say(f"\nWindow: {window}, {state}", "bold")
    say(f"Task: {configuration.task.name}; baselines: {', '.join(configuration.baselines)}")
    if checked.attributes:
        say(f"Items have: {', '.join(checked.attributes)}")
    _print_counts(checked.counts)
    commonest = checked.grades.top_k(_MOST_ROWS, by="pairs").sort("grade")
    rows = ([f"{grade:g}", f"{pairs:,}"] for grade, pairs in commonest.rows())
    _print_rows(["grade", "relevant pairs"], rows, len(checked.grades))


def _print_models(
    models: Mapping[str, ModelCheck], wholes: Mapping[str, int], configuration: Configuration
) -> None:
    for name, model in models.items():
        if source := model.source:
            say(
                f"\nModel {name}: {source.kind} from {source.path}, trained until {source.trained_until} UTC",
                "bold",
            )
            if model.reading:
                say(f"Columns: {model.reading}")
            _print_counts(
                model.counts,
                wholes,
                always=("users_served", "requests_served", "list_rows_outside_catalogue"),
            )
            if model.leak:
                say(model.leak, "yellow")
    gate = configuration.gate
    say(f"\nGate: the smallest loss of {gate.metric} that one window can detect", "bold")
    for name, model in models.items():
        if (loss := model.detectable_loss) is not None:
            advice = f" To pass an honest retrain, set under [gate]: {model.advice}" if model.advice else ""
            say(f"About {loss:.1%} against {name}.{advice}")
        elif not model.source or model.source.kind != "candidates":
            say(f"Too few users have a hit from {name} to detect any.")


def _print_counts(
    counts: Mapping[str, int], wholes: Mapping[str, int] | None = None, always: tuple[str, ...] = ()
) -> None:
    for row in without_twins(quality_rows({None: wholes or {}, "": counts}).filter(model="")).rows(
        named=True
    ):
        if row["count"] or row["name"] in always:
            say(describe_count(row["count"], row["out_of"], row["meaning"]))


def _print_rows(headers: list[str], rows: Iterable[list[str]], total: int) -> None:
    say()
    print_table(headers, rows, left=(0, 3))
    if total > _MOST_ROWS:
        say(f"and {total - _MOST_ROWS:,} rarer ones", "dim")
