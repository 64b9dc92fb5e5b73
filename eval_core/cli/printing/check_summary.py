"""What `check` prints first: whether the project is ready, how it was read, and what needs a look."""

from collections.abc import Iterator, Sequence

from eval_core.cli.blocks import Block, Grid, Line
from eval_core.common.figures import signed_percent
from eval_core.common.plurals import counted
from eval_core.configuration import Configuration
from eval_core.hiding import redact
from eval_core.pipeline.inspecting.checking import Checked, ModelCheck
from eval_core.results import Row
from eval_core.results.few_scored import NO_USER
from eval_core.results.findings import FewUsersScored, one_per_kind
from eval_core.results.phrases import listed

_MOST_EVENTS = 8
_LABEL_WIDTH = 13
# What the table of models counts, by the ending of a count's name.
_SERVING = {"served": "served", "on_fallback": "on fallback", "without_list": "without a list"}


def check_summary(checked: Checked, configuration: Configuration) -> Iterator[Block]:
    findings = checked.findings(configuration.task)
    few_scored = [finding for finding in findings if isinstance(finding, FewUsersScored)]
    # The table of models has the routine counts of whom they serve.
    untold = [
        finding
        for finding in findings
        if finding not in few_scored
        and not (finding.level == "routine" and finding.kind.endswith(tuple(_SERVING)))
    ]
    remedies = {cause.count: cause.remedy for cause in (*configuration.task.causes, NO_USER)}
    concerns = []
    routine = []
    for summary in one_per_kind(untold):
        text = f"{summary.text} {remedies.get(summary.kind, '')}".rstrip()
        if summary.level == "routine":
            routine.append(Line(text))
        else:
            concerns.append(Line(text, "yellow"))
    concerns += (Line(note, "yellow") for note in checked.log.marker_notes())

    yield from (Line(f"{finding}\n", "bold yellow") for finding in few_scored)
    yield Line(_headline(checked, len(few_scored) + len(concerns)), "bold")
    yield Line()
    for label, text in _readings(checked, configuration):
        yield Line(f"{label + ':':<{_LABEL_WIDTH}}{text}")
    if _declared(checked) or checked.refused:
        yield from (Line(), _models_table(checked))
    yield from _section("Needs a look", concerns)
    yield from _section("Also good to know", routine)
    yield from _section("The gate", [Line(sentence) for sentence in _gate_advice(checked, configuration)])


def _headline(checked: Checked, concerns: int) -> str:
    if checked.faults:
        return "Not ready to run: see the error at the end."
    models = len(_declared(checked))
    scored = counted(models, "model") if models else "the baselines"
    ready = f"Ready to run: {scored} can be scored on {counted(checked.counts['users'], 'user')}."
    if not concerns:
        return ready
    return f"{ready} {'1 thing needs' if concerns == 1 else f'{concerns} things need'} a look."


def _section(heading: str, lines: Sequence[Line]) -> Iterator[Line]:
    if lines:
        yield from (Line(f"\n{heading}:", "bold"), *lines)


def _readings(checked: Checked, configuration: Configuration) -> Iterator[tuple[str, str]]:
    """Yield how each input was read, with its label."""
    log = checked.log
    files = counted(log.files_read + log.files_unchanged, "file")
    days = f"{checked.timeline.first_day} to {checked.timeline.last_day}"
    yield "Log", f"{counted(log.counts['events'], 'event')} in {files}, from {days}"
    yield "Columns", ", ".join(f"{role} = {name}" for role, name in log.columns.items())
    yield (
        "Times",
        f"{log.time_format}; days start at {configuration.day_starts:%H:%M} {configuration.timezone}",
    )
    if "event" in log.columns and configuration.relevance.events is not None:
        yield "Events", _event_grades(checked)
    if eligibility := configuration.eligibility:
        matched = f", matched on {listed(eligibility.match, most=None)}" if eligibility.match else ""
        yield "Eligibility", f"{redact(eligibility.path)}{matched}"
    if window := checked.window:
        yield "Window", f"{window}, {'incomplete' if window.incomplete_because else 'complete'}"
        yield (
            "Task",
            f"{configuration.task.name}, with the baselines {listed(configuration.baselines, most=None)}",
        )
        yield "Scored", _scored(checked)
    for name, size in checked.outcomes.items():
        harm = ", a harm" if name in configuration.harms else ""
        yield (
            "Outcome",
            f"{name}{harm}: {counted(size.users, 'user')} with {counted(size.pairs, 'relevant item')}",
        )
    if checked.experiments is not None and len(checked.experiments):
        rows = checked.experiments
        kpis = listed(rows["kpi"].unique().sort().to_list())
        lifts = " to ".join(signed_percent(end(rows["lift"].to_list())) for end in (min, max))
        yield "Experiments", f"{rows['experiment'].n_unique():,} on {kpis}, with lifts of {lifts}"


def _event_grades(checked: Checked) -> str:
    def graded(kind: Row) -> str:
        grade = f"{kind['event'] or '(none)'} = {kind['grade']:g}"
        return grade if kind["is_mapped"] else f"{grade} (not in the rule)"

    commonest = ", ".join(map(graded, checked.event_kinds.head(_MOST_EVENTS).rows(named=True)))
    rarer = len(checked.event_kinds) - _MOST_EVENTS
    return f"graded {commonest}, and {rarer:,} more" if rarer > 0 else f"graded {commonest}"


def _scored(checked: Checked) -> str:
    counts = checked.counts
    whom = counted(counts["users"], "user")
    if "requests" in counts:
        whom = f"{counted(counts['requests'], 'request')} of {whom}"
    relevant = counted(counts["relevant_pairs"], "relevant item")
    return f"{whom} with {relevant} in all, from a catalogue of {counted(counts['catalogue_items'], 'item')}"


def _declared(checked: Checked) -> dict[str, ModelCheck]:
    """Return the models that are not baselines."""
    return {name: model for name, model in checked.models.items() if model.declaration}


def _models_table(checked: Checked) -> Grid:
    whom = "requests" if "requests" in checked.counts else "users"
    rows = []
    for name, model in _declared(checked).items():
        assert model.declaration
        kind = model.declaration.kind
        counts = (f"{model.counts.get(f'{whom}_{ending}', 0):,}" for ending in _SERVING)
        rows.append([name, *counts, f"{kind}: {model.reading}" if model.reading else kind])
    rows += ([name, *[""] * len(_SERVING), "refused"] for name in checked.refused)
    first, *others = _SERVING.values()
    return Grid.of(["model", f"{whom} {first}", *others, "read as"], rows, left=(0, len(_SERVING) + 1))


def _gate_advice(checked: Checked, configuration: Configuration) -> Iterator[str]:
    """Yield whether [gate] suits this much data, if the best model is the one to replace."""
    rivals = {
        name: model
        for name, model in (_declared(checked) or checked.models).items()
        if not (model.declaration and model.declaration.kind == "candidates")
    }
    if not (checked.gate_metric and rivals):
        return
    name = max(rivals, key=lambda name: rivals[name].value)
    advice = rivals[name].advice
    rules = configuration.gate
    if not advice:
        yield f"Too few users have a hit from {name} for the gate to pass any model against it."
        return
    users = checked.counts["users"]
    if users < rules.min_users:
        yield (
            f"A window has only {counted(users, 'scored user')}, and `min_users` asks for {rules.min_users:,} over "
            "all the windows of a verdict."
        )
    retrained = f"an equally good retrain of {name}"
    if rules.windows < advice.windows or rules.margin < advice.margin:
        yield f"Its settings ask too much of this data: {retrained} would often not pass against {name}."
        yield "A better model passes more easily. For an equal one to pass four times in five, set under [gate]:"
        yield f"  windows = {advice.windows}"
        yield f"  margin = {advice.margin:g}"
    elif users >= rules.min_users:
        yield f"Its settings suit this data: {retrained} would usually pass against {name}."
