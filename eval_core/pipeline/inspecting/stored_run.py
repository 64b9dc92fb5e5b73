"""What `diff` and `stages` read from a stored run."""

import datetime as dt

from eval_core.configuration import Configuration
from eval_core.engine.scoring import Funnel
from eval_core.engine.scoring.collectors.stages import POOL
from eval_core.errors import InputError, suggestion
from eval_core.metrics.segments import ALL, OTHER
from eval_core.pipeline.scoring.planning import funnels_of
from eval_core.results.differences import Diff
from eval_core.results.stages import Stages
from eval_core.results.view import Results
from eval_core.warehouse.runs import Run, Runs


def diff_models(
    configuration: Configuration, model: str, versus: str, date: dt.date | None
) -> tuple[Run, Diff]:
    """Compare them on the date's current run, or else on the newest."""
    run = _current_run(configuration, date)
    if not run or not run.has("item_metrics"):
        raise InputError(
            f"There is no stored run to compare models on. Make one with `{_run_command(date)}`."
        )
    results = Results.of_run(run.facts, run)
    for name in (model, versus):
        if name not in results.standings:
            advice = suggestion(name, list(results.standings))
            raise InputError(f"The run {run.id} has no full ranking of a model '{name}'. {advice}")
    if model == versus:
        raise InputError(f"Both models are '{model}'. Name two different ones.")
    if fault := run.per_user_fault:
        raise InputError(fault)
    per_user = run.scan("values").filter(segment=ALL) if run.has_per_user("values") else None
    return run, Diff.of(results, model, versus, per_user)


def stages_of(configuration: Configuration, model: str, date: dt.date | None) -> tuple[Run, Stages]:
    """Return a model's stages in the date's current run, or else in the newest."""
    run = _current_run(configuration, date)
    stages = Results.of_run(run.facts, run).stages if run else {}
    funnel = funnels_of(configuration).get(model)
    file = configuration.file.name
    if run and model in stages:
        if funnel and not _are_of(stages[model], funnel):
            raise InputError(
                f"The `sources` or `source_depth` of '{model}' in {file} have changed since the run {run.id}. "
                f"Measure the stages again with `{_run_command(run.date)}`, or read the table `stages`."
            )
        return run, stages[model]

    if model not in configuration.models:
        raise InputError(f"{file} has no model '{model}'. {suggestion(model, configuration.models)}")
    if not funnel:
        raise InputError(
            f"{file} does not say whose items '{model}' ranks. Under [models.{model}], name those models as "
            f'sources = ["..."], and then run `{_run_command(date)}`.'
        )
    for name in (model, *funnel.sources) if run else ():
        assert run
        if cause := run.models.get(name, {}).get("refused"):
            raise InputError(f"The run {run.id} has no stages of '{model}', as '{name}' was refused. {cause}")
    raise InputError(
        f"No run has the stages of '{model}'. Check that the date lies within the `from` and `until` of the model "
        f"and of its sources, and then use `{_run_command(date)}`."
    )


def _are_of(stages: Stages, funnel: Funnel) -> bool:
    sources = set(stages.rows["source"]) - {POOL, OTHER}
    return sources == set(funnel.sources) and stages.rows["depth"][0] == funnel.depth


def _current_run(configuration: Configuration, date: dt.date | None) -> Run | None:
    runs = Runs(configuration.warehouse_folder)
    dates = [date] if date else sorted({run.date for run in runs.all()}, reverse=True)
    return next(filter(None, map(runs.current, dates)), None)


def _run_command(date: dt.date | None) -> str:
    return f"nightrank run --date {date}" if date else "nightrank run"
