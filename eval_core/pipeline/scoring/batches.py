"""Score a split's batches as steps, here or on a cluster, and write their rows per user into the run folder."""

import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import polars as pl

from eval_core.engine import scoring as engine
from eval_core.engine.partitions import Partitions
from eval_core.engine.requests import truth_rows
from eval_core.engine.scoring import Scoring, Tables, Totals
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.preparation import Entrants, check_candidate_sets
from eval_core.pipeline.scoring.split import workers_for
from eval_core.pipeline.scoring.workspace import Shared, Workspace
from eval_core.ranking.patterns import ListPattern


@dataclass(frozen=True)
class Job:
    scoring: Scoring
    workspace: Workspace
    totals: Partitions[Totals]
    keeps_relevance: bool


def score_models(
    project: Project,
    scoring: Scoring,
    workspace: Workspace,
    entrants: Entrants,
    *,
    keeps_relevance: bool = True,
) -> Tables:
    """Some faults show only while scoring. Then the rest are scored again, so that no table holds a trace."""
    while True:
        sources, batches = entrants.standing(), len(scoring.split)
        scoring = replace(
            scoring,
            models={name: own for name, own in scoring.models.items() if name not in entrants.refusals},
        )
        job = Job(scoring, workspace, Partitions(workspace.folder / "totals"), keeps_relevance)
        project.steps.run_batches(
            "Scoring",
            score_batch,
            Shared(job, workspace.folder, project.configuration.folder),
            batches,
            workers_for(project.configuration),
        )
        totals = Totals.merged(job.totals[number][0] for number in range(batches))
        for name, error in totals.refusals.items():
            if name not in sources:
                raise error
            entrants.refusals[name] = str(error)
        for name, source in sources.items():
            with entrants.refusing(name):
                source.check_unchanged()
                if not totals.refusals:
                    check_candidate_sets(
                        source, totals.patterns.get(name, ListPattern()), totals.counts[name]
                    )
        if entrants.standing().keys() == sources.keys():
            return Tables(scoring, totals)
        shutil.rmtree(workspace.run, ignore_errors=True)


def score_batch(shared: Shared[Job], number: int) -> None:
    """Safe to repeat: it overwrites its own files and touches no others."""
    job, held, files = shared.value, defaultdict[str, list[pl.DataFrame]](list), Counter[str]()

    def write(table: str) -> None:
        if len(rows := pl.concat(held.pop(table), rechunk=False)):
            rows.write_parquet(
                job.workspace.per_user_file(table, f"{number:05}-{files[table]:03}"),
                compression="lz4",
                statistics=False,
            )
        files[table] += 1

    def keep(table: str, rows: pl.DataFrame) -> None:
        held[table].append(rows)
        if sum(own.height * own.width for own in held[table]) > job.scoring.plan.cells // 2:
            write(table)

    job.totals.put(number, engine.score_batch(job.scoring, number, keep))
    if job.keeps_relevance:
        keep("relevance", truth_rows(job.scoring.split[number]))
    for table in list(held):
        write(table)
