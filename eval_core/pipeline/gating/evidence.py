"""Per-user values for the gate: from stored runs of the same inputs, or else from a new run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import polars as pl

from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.metrics.grader import Grader
from eval_core.metrics.names import Metric
from eval_core.metrics.segments import ALL
from eval_core.pipeline.gating.needs import Needs
from eval_core.pipeline.night.evaluation import Entrants, describe_refusals, evaluate_date
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.sources import Source
from eval_core.ranking.batch import Pairs
from eval_core.ranking.candidates import FULL
from eval_core.warehouse.runs import GATE, Run, read_parquet


@dataclass(frozen=True)
class Evidence:
    """One model's values over the full catalogue."""

    run: Run
    name: str  # in that run, where it may have had another
    rows: pl.DataFrame  # user_id, segment, and a column per metric

    @property
    def users_served(self) -> int:
        counts = self.run.table("data_quality").filter(model=self.name, name="users_served")
        return int(counts["count"].sum())

    def values(self, segment: str, user_ids: pl.Series | None = None) -> pl.DataFrame:
        """With `user_ids`, a row for each of them in that order, and null where the model has none."""
        rows = self.rows.filter(segment=segment)
        if user_ids is None or user_ids.equals(rows["user_id"]):
            return rows
        return user_ids.to_frame().join(rows, "user_id", "left", maintain_order="left")


def gather_evidence(
    project: Project, window: Window, data_fingerprint: str, models: Mapping[str, Source | None], needs: Needs
) -> dict[str, Evidence]:
    """By name. A baseline such as `random` has no source, and is in every run."""
    runs = [
        run
        for run in reversed(project.runs.of_date(window.date))
        if _is_reusable(run, data_fingerprint, needs)
    ]
    found = {name: stored for name, source in models.items() if (stored := _find(runs, name, source))}
    if missing := [name for name in models if name not in found]:
        entrants = Entrants([source for name in missing if (source := models[name])])
        run = evaluate_date(project, window, entrants, kind=GATE)
        if entrants.refusals:
            raise InputError(describe_refusals(entrants.refusals))
        found |= {name: (run, name) for name in missing}
    return project.steps.run("Reading per-user values", read_evidence, found, needs)


def read_evidence(found: Mapping[str, tuple[Run, str]], needs: Needs) -> dict[str, Evidence]:
    wanted = pl.col("segment").is_in([ALL, *needs.item_segments])
    frames = pl.collect_all(
        run.scan("values")
        .filter(wanted, model=name, candidates=FULL)
        .select("user_id", "segment", *needs.metrics)
        for run, name in found.values()
    )
    return {name: Evidence(*found[name], rows) for name, rows in zip(found, frames, strict=True)}


def leaked_value(run: Run, metric: str) -> float:
    """The mean for lists of exactly the relevant items, in any order. For precision it is far below 1."""
    values = []
    for rows in map(read_parquet, run.per_user_files("relevance")):
        user = rows["user_id"].rle_id().to_numpy().astype(np.int32)
        relevant = Pairs(user, np.arange(len(user)), int(user[-1]) + 1)
        grader = Grader(relevant, rows["grade"].to_numpy(), [Metric.parse(metric)], extremes=False)
        values.append(grader.full(np.zeros_like(user), relevant.counts[user]).value[0])
    return float(np.concatenate(values).mean())


def _is_reusable(run: Run, data_fingerprint: str, needs: Needs) -> bool:
    if (
        run.facts["data_fingerprint"] != data_fingerprint
        or f"nightrank {version('nightrank')}" not in run.facts["versions"].split(", ")
        or not run.per_user_files("values")
    ):
        return False
    values = run.scan("values")
    return set(needs.metrics) <= set(values.collect_schema()) and all(
        len(values.filter(segment=segment).head(1).collect()) for segment in needs.item_segments
    )


def _find(runs: Sequence[Run], name: str, source: Source | None) -> tuple[Run, str] | None:
    if source is None:
        return (runs[0], name) if runs else None
    if source.kind == "function":  # nothing tells whether its weights have changed
        return None
    matches = (
        (run, stored)
        for run in runs
        for stored, model in run.models.items()
        if (model["fingerprint"], model["kind"], model["refused"]) == (source.fingerprint, source.kind, None)
    )
    return next(matches, None)
