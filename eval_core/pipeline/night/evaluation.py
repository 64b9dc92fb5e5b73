"""One date's evaluation: split, read each model, score the batches, commit a run."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from eval_core.configuration import Configuration, ModelSettings
from eval_core.errors import InputError
from eval_core.events.calendar import Window, utc_now
from eval_core.metrics.names import deepest_cutoff, parse_metrics
from eval_core.pipeline.night.record import Fingerprints, run_row
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.batches import BatchOutcome, score_batch
from eval_core.pipeline.scoring.job import Job, release_models
from eval_core.pipeline.scoring.preparation import check_candidate_sets, read_model
from eval_core.pipeline.scoring.side_inputs import attention_of
from eval_core.pipeline.scoring.sources import Source, find_source
from eval_core.pipeline.scoring.split import Split, free_memory, split_log
from eval_core.pipeline.scoring.summaries import merged_counts, summary_tables
from eval_core.pipeline.scoring.workspace import Workspace
from eval_core.ranking.candidates import parse_samplings
from eval_core.ranking.patterns import ListPattern
from eval_core.warehouse.runs import GATE, NIGHTLY, Run

# What one batch takes while it is scored, with room to spare.
_BYTES_PER_WORKER = 1_500_000_000
# The measures beyond accuracy take the main metric's cutoff, up to this.
_DEEPEST_TOP = 100
_DEEPEST_DIGEST = 1000


@dataclass
class Entrants:
    """The models of one date. A broken one is set aside with its cause, and the others go on."""

    sources: list[Source] = field(default_factory=list)
    refusals: dict[str, str] = field(default_factory=dict)

    @classmethod
    def find(
        cls, models: Mapping[str, ModelSettings], configuration: Configuration, date: dt.date
    ) -> "Entrants":
        entrants = cls()
        for name, settings in models.items():
            try:
                entrants.sources.append(find_source(name, settings, configuration, date))
            except InputError as error:
                entrants.refusals[name] = str(error)
        return entrants

    def standing(self) -> dict[int, Source]:
        """The models not refused, by number. With none left, there is nothing worth a run."""
        sources = {
            number: source for number, source in enumerate(self.sources) if source.name not in self.refusals
        }
        if self.refusals and not sources:
            raise InputError(describe_refusals(self.refusals))
        return sources


def describe_refusals(refusals: Mapping[str, str]) -> str:
    return "\n".join(f"The model '{name}' is refused. {cause}" for name, cause in refusals.items())


def evaluate_date(project: Project, window: Window, entrants: Entrants, kind: str = NIGHTLY) -> Run:
    """Commits the loaded log and a new run. If it raises, it has committed neither."""
    started, steps, fingerprints = utc_now(), project.steps, Fingerprints.of(project, window)
    entrants.standing()
    with project.workspace() as workspace:
        label = f"Splitting at {window.date}"
        split = steps.run(label, split_log, project, window, workspace, watch=project.store.connection)
        free_memory(project)
        future = {"events_in_future": project.timeline.events_in_future}
        counts: dict[str | None, dict[str, int]] = {None: project.log.counts | future | split.counts}
        for number, source in entrants.standing().items():
            try:
                counts[source.name] = steps.run(
                    f"Reading {source.name}", read_model, source, number, split, workspace
                )
            except InputError as error:
                entrants.refusals[source.name] = str(error)
        job, outcomes = _score(project, split, workspace, entrants, kind)
        counts |= {name: {"refused": 1} for name in entrants.refusals}
        tables = steps.run("Summarising", summary_tables, job, outcomes, counts)
        tables["run"] = run_row(
            project, window, kind, fingerprints, entrants.sources, entrants.refusals, started
        )
        return steps.run("Committing", commit_run, project, window, workspace, tables)


def commit_run(
    project: Project, window: Window, workspace: Workspace, tables: dict[str, pl.DataFrame]
) -> Run:
    project.store.commit()
    return project.runs.commit(workspace.run, window.date, tables)


def _score(
    project: Project, split: Split, workspace: Workspace, entrants: Entrants, kind: str
) -> tuple[Job, list[BatchOutcome]]:
    """Some faults show only while scoring. Then the rest are scored again, so that no table holds a trace."""
    configuration = project.configuration
    metrics = parse_metrics(configuration.evaluation.metrics)
    job = Job(
        workspace=workspace,
        sources={},
        metrics=metrics,
        samplings=parse_samplings(configuration.samplings),
        seed=configuration.evaluation.seed,
        top_k=min(metrics[0].k or 10, _DEEPEST_TOP) if configuration.evaluation.beyond_accuracy else 0,
        listed_depth=min(deepest_cutoff(metrics) or _DEEPEST_DIGEST, _DEEPEST_DIGEST) if kind == GATE else 0,
        segmented=configuration.segments.enabled,
        kept_segments=tuple(guard.segment for guard in configuration.gate.guards),
        attention=attention_of(configuration),
        recent_users=split.counts["recent_users"],
    )
    workers = max(1, configuration.memory_limit // _BYTES_PER_WORKER)
    try:
        while True:
            job = replace(job, sources=entrants.standing())
            outcomes = project.steps.run_batches("Scoring", score_batch, job, split.batches, workers)
            if not (refusals := _refusals(job, outcomes)):
                return job, outcomes
            entrants.refusals |= refusals
            workspace.clear("run", "tallies", "curves", "differences", "top_tallies", "top_items")
    finally:
        release_models()


def _refusals(job: Job, outcomes: Sequence[BatchOutcome]) -> dict[str, str]:
    refusals = {name: cause for outcome in outcomes for name, cause in outcome.refusals.items()}
    counts = merged_counts(*(outcome.counts for outcome in outcomes))
    for source in job.sources.values():
        patterns = (outcome.patterns.get(source.name, ListPattern()) for outcome in outcomes)
        try:
            source.check_unchanged()
            check_candidate_sets(source, sum(patterns, ListPattern()), counts[source.name])
        except InputError as error:
            refusals.setdefault(source.name, str(error))
    return refusals
