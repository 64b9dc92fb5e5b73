"""What `check --verbose` adds: every count of the log, the window and each model."""

from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from eval_core.cli.blocks import Block, Grid, Line
from eval_core.configuration import Configuration
from eval_core.engine.quality import describe_count, quality_rows, without_twins
from eval_core.gate.phrasing import percent
from eval_core.pipeline.inspecting.checking import Checked, ModelCheck
from eval_core.results import Row
from eval_core.tasks import Task

_MOST_ROWS = 20
_TOLD_IF_ZERO = ("users_served", "requests_served", "list_rows_outside_catalogue")


def check_details(checked: Checked, configuration: Configuration) -> Iterator[Block]:
    yield from _log(checked, configuration)
    if checked.window:
        yield from _window(checked, configuration.task)
    yield from _models(checked, configuration.task)
    if checked.gate_metric and checked.models:
        yield from _gate(checked.models, checked.gate_metric)


def _log(checked: Checked, configuration: Configuration) -> Iterator[Block]:
    yield Line("\nThe log:", "bold")
    yield from _counts(quality_rows({None: checked.log_counts}, configuration.task))
    if "event" in checked.log.columns:
        has_grades = configuration.relevance.events is not None
        commonest = checked.event_kinds.head(_MOST_ROWS).rows(named=True)
        rows = (_event_cells(kind, has_grades=has_grades) for kind in commonest)
        yield from _commonest(
            ["event", "events", "grade" if has_grades else "", ""], rows, len(checked.event_kinds)
        )


def _event_cells(kind: Row, *, has_grades: bool) -> list[str]:
    notes = []
    if not kind["is_mapped"]:
        notes.append("not in the rule")
    if kind["makes_seen"]:
        notes.append("counts as seen")
    grade = f"{kind['grade']:g}" if has_grades else ""
    return [kind["event"] or "(none)", f"{kind['events']:,}", grade, ", ".join(notes)]


def _window(checked: Checked, task: Task) -> Iterator[Block]:
    yield Line(f"\nThe window {checked.window}:", "bold")
    yield from _counts(quality_rows({None: checked.counts}, task))
    if checked.attributes:
        yield Line(f"Items have these attributes: {', '.join(checked.attributes)}.")
    commonest = checked.grades.top_k(_MOST_ROWS, by="pairs").sort("grade")
    rows = ([f"{grade:g}", f"{pairs:,}"] for grade, pairs in commonest.rows())
    yield from _commonest(["grade", "relevant items"], rows, len(checked.grades))
    if checked.outcomes:
        sizes = (
            [name, f"{size.users:,}", f"{size.pairs:,}", f"{size.grades:,.2f}"]
            for name, size in checked.outcomes.items()
        )
        yield from (Line(), Grid.of(["outcome", "users", "relevant items", "sum of grades"], sizes))


def _models(checked: Checked, task: Task) -> Iterator[Block]:
    for name, model in checked.models.items():
        declaration = model.declaration
        if not declaration:  # a baseline
            continue
        yield Line(f"\nThe model {name}:", "bold")
        yield Line(
            f"It is read from {declaration.path}, and was trained until {declaration.trained_until} UTC."
        )
        quality = quality_rows({None: checked.counts, name: model.counts}, task).filter(model=name)
        yield from _counts(without_twins(quality))
        yield from (Line(str(step), "yellow") for step in checked.steps_in_hits if step.model == name)


def _gate(models: Mapping[str, ModelCheck], metric: str) -> Iterator[Block]:
    yield Line(f"\nThe gate, on {metric}:", "bold")
    yield Line("A model that is as good as its baseline would pass four times in five with:\n")
    rows = [
        [
            name,
            percent(model.detectable_loss) if model.detectable_loss else "none would do",
            str(model.advice),
        ]
        for name, model in models.items()
        if model.advice
    ]
    yield Grid.of(["baseline", "margin for one window", "advised"], rows, left=(0, 2))


def _counts(quality: pl.DataFrame) -> Iterator[Line]:
    for name, count, out_of, meaning in quality["name", "count", "out_of", "meaning"].rows():
        if count or name in _TOLD_IF_ZERO:
            yield Line(describe_count(count, out_of, meaning))


def _commonest(headers: list[str], rows: Iterable[list[str]], total: int) -> Iterator[Block]:
    yield from (Line(), Grid.of(headers, rows, left=(0, 3)))
    if total > _MOST_ROWS:
        yield Line(f"and {total - _MOST_ROWS:,} rarer ones", "dim")
