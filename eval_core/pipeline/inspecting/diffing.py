"""Two models of a stored run, side by side."""

import datetime as dt

from eval_core.configuration import Configuration
from eval_core.errors import InputError, suggestion
from eval_core.metrics.segments import ALL
from eval_core.results.differences import Diff
from eval_core.results.view import Results
from eval_core.warehouse.runs import Run, Runs


def diff_models(
    configuration: Configuration, model: str, versus: str, date: dt.date | None
) -> tuple[Run, Diff]:
    """Compare them on the date's current run, or else on the newest."""
    runs = Runs(configuration.warehouse_folder)
    dates = [date] if date else sorted({run.date for run in runs.all()}, reverse=True)
    run = next(filter(None, map(runs.current, dates)), None)
    if not run or not run.has("item_metrics"):
        when = f" --date {date}" if date else ""
        raise InputError(f"No run has results by item. Make one with `nightrank run{when}`.")
    results = Results.of_run(run.facts, run)
    for name in (model, versus):
        if name not in results.standings:
            advice = suggestion(name, list(results.standings))
            raise InputError(f"The run {run.id} has no full ranking of a model '{name}'. {advice}")
    if model == versus:
        raise InputError(f"Both models are '{model}'. Name two different ones.")
    if fault := run.per_user_fault:
        raise InputError(fault)
    per_user = run.scan("values").filter(segment=ALL) if run.per_user_files("values") else None
    return run, Diff.of(results, model, versus, per_user)
