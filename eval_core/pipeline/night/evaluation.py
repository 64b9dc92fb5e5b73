"""One date's evaluation: split, read each model, score the batches, commit a run."""

import polars as pl

from eval_core.configuration import Configuration
from eval_core.engine.scoring import Plan, Scoring
from eval_core.events.calendar import Window, utc_now
from eval_core.metrics.names import deepest_cutoff, parse_metrics
from eval_core.metrics.segments import without_small_segments
from eval_core.pipeline.night.record import Fingerprints, definition, run_row
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.batches import score_models
from eval_core.pipeline.scoring.preparation import Entrants, describe_refusals, prepare
from eval_core.pipeline.scoring.segments import label_users
from eval_core.pipeline.scoring.served import position_curve_of
from eval_core.pipeline.scoring.split import workers_for
from eval_core.pipeline.scoring.summaries import summary_tables
from eval_core.pipeline.scoring.workspace import Workspace
from eval_core.ranking.candidates import parse_samplings
from eval_core.warehouse.runs import GATE, NIGHTLY, Run

__all__ = ["Entrants", "describe_refusals", "evaluate_date"]

_DEEPEST_DIGEST = 1000
# Of `memory_limit`, for each value that is held while a batch is scored.
_BYTES_PER_CELL = 80


def evaluate_date(project: Project, window: Window, entrants: Entrants, kind: str = NIGHTLY) -> Run:
    """Commit the loaded log and a new run. If it raises, it has committed neither."""
    started, steps, configuration = utc_now(), project.steps, project.configuration
    fingerprints = Fingerprints.of(project, window)
    entrants.standing()
    with project.workspace() as workspace:
        split, models = prepare(project, window, workspace.folder, entrants, configuration.baselines)
        users, attribute_counts = label_users(split.users, configuration, window)
        labels = without_small_segments(users.drop("user_id"), split.users["is_scored"])
        scoring = Scoring(split, models, _plan(configuration, kind).for_split(split), labels)
        scored = score_models(project, scoring, workspace, entrants)
        users.filter(split.users["is_scored"]).write_parquet(workspace.per_user_file("users", "all"))

        counts: dict[str | None, dict[str, int]] = {name: {"refused": 1} for name in entrants.refusals}
        counts[None] = (
            project.log.counts | {"events_in_future": project.timeline.events_in_future} | attribute_counts
        )
        tables = steps.run(
            "Summarising", summary_tables, scored, counts, workspace, _previous(project, window)
        )
        tables["run"] = run_row(
            project, window, kind, fingerprints, entrants.sources, entrants.refusals, started
        )
        return steps.run("Committing", commit_run, project, window, workspace, tables)


def commit_run(
    project: Project, window: Window, workspace: Workspace, tables: dict[str, pl.DataFrame]
) -> Run:
    project.store.commit()
    return project.runs.commit(workspace.run, window.date, tables)


def _plan(configuration: Configuration, kind: str) -> Plan:
    evaluation, metrics = configuration.evaluation, parse_metrics(configuration.evaluation.metrics)
    return Plan(
        metrics=metrics,
        samplings=parse_samplings(configuration.samplings),
        seed=evaluation.seed,
        average=evaluation.average,
        segmented=configuration.segments.enabled,
        item_attributes=configuration.items.segments if configuration.items else (),
        kept_segments=tuple(guard.segment for guard in configuration.gate.guards),
        describes_top=evaluation.beyond_accuracy,
        diagnoses=kind != GATE,
        finds_leaks=configuration.gate.find_leaks,
        digest_depth=min(deepest_cutoff(metrics) or _DEEPEST_DIGEST, _DEEPEST_DIGEST) if kind == GATE else 0,
        position_curve=position_curve_of(configuration),
        cells=configuration.memory_limit // (workers_for(configuration) * _BYTES_PER_CELL),
    )


def _previous(project: Project, window: Window) -> Run | None:
    """Return the current run of the latest earlier date, if its numbers mean the same."""
    run = next(project.runs.current_before(window.date), None)
    return run if run and run.facts["definition"] == definition(project.configuration) else None
