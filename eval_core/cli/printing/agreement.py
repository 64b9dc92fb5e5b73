"""What `experiments` prints."""

from collections.abc import Iterator

from eval_core.cli.blocks import Block, Grid, Line, show
from eval_core.cli.output import print_json, say
from eval_core.configuration import Configuration
from eval_core.errors import suggestion
from eval_core.results import Row
from eval_core.results.experiments import NO_ANSWER, Experiments


def print_agreement(experiments: Experiments, configuration: Configuration, *, as_json: bool) -> None:
    """Print each KPI's answer, and the experiments that lack a run. Beside JSON, those go to standard error."""
    if as_json:
        print_json(experiments.agreement.to_dicts())
    else:
        show(_answers(experiments))
    for heading, rows in experiments.lacking_runs:
        say(heading, "yellow", stderr=as_json)
        for row in rows:
            steps = [*_missing_models(row, configuration), row["command"]]
            say(
                f"  {row['experiment']} ({row['treatment']} against {row['control']}): {' '.join(steps)}",
                stderr=as_json,
            )


def _answers(experiments: Experiments) -> Iterator[Block]:
    by_kpi = experiments.by_kpi
    if not by_kpi:
        yield Line(NO_ANSWER, "bold")
    for kpi in by_kpi:
        yield Line(kpi.headline, "bold")
        yield from map(Line, kpi.details)
        yield Line()
        yield Grid.of(
            ["metric", "agreed", "95% interval", "tau"], map(_metric_cells, kpi.metrics.rows(named=True))
        )
        yield Line()


def _metric_cells(row: Row) -> list[str]:
    interval = f"{row['ci_low']:.0%} to {row['ci_high']:.0%}" if row["experiments"] else ""
    tau = "" if row["tau"] is None else f"{row['tau']:+z.2f}"
    return [row["metric"], f"{row['agreed']:,} of {row['experiments']:,}", interval, tau]


def _missing_models(row: Row, configuration: Configuration) -> Iterator[str]:
    """Yield what to configure before a run would score both of an experiment's models."""
    known = configuration.model_names
    for model in (row["control"], row["treatment"]):
        if model not in known:
            yield f"{configuration.file.name} has no model '{model}'. {suggestion(model, known)} Then run:"
        elif model not in (*configuration.models, *configuration.baselines):
            yield f"Add '{model}' to `baselines` under [evaluation]. Then run:"
