"""Find or make the runs that hold each model's per-user values for one window."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np
import polars as pl

from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.gate.answer import UNSAMPLED
from eval_core.metrics.grader import Grader
from eval_core.metrics.names import Metric
from eval_core.pipeline.gating.needs import Needs
from eval_core.pipeline.night.evaluation import Entrants, describe_refusals, evaluate_date
from eval_core.pipeline.night.record import Fingerprints
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.sources import Source
from eval_core.ranking.batch import Pairs
from eval_core.warehouse.runs import GATE, Run, read_parquet

REQUEST_KEYS = ("user_id", "request_id")  # the second only for tasks with several requests per user


@dataclass(frozen=True)
class Evidence:
    """Where one model's rows for one window are."""

    run: Run
    name: str  # in that run, where it may have had another

    def rows(self, table: str) -> pl.LazyFrame:
        return self.run.scan(table).filter(model=self.name)

    def values(self, segment: str) -> pl.LazyFrame:
        return self.rows("values").filter(pl.col("candidates").is_in(UNSAMPLED), segment=segment)

    @property
    def digest_depth(self) -> int:
        """How much of each list its digest covers."""
        return int(self.rows("lists").select("depth").head(1).collect().item())

    @property
    def reward_estimate(self) -> dict[str, str | float | None] | None:
        """Its row of `exposure`, if there were impressions."""
        if not (self.run.has("exposure") and self.run.per_user_files("rewards")):
            return None
        rows = self.run.table("exposure").filter(pl.col("versus").is_null(), model=self.name)
        return rows.row(0, named=True) if len(rows) else None


def gather_evidence(
    project: Project, window: Window, models: Mapping[str, Source | None], needs: Needs, *, reuse: bool = True
) -> dict[str, Evidence]:
    """Return each model's evidence by name, from stored runs of the same inputs or else from a new run.

    A built-in baseline has no source.
    """
    baselines = [name for name, source in models.items() if source is None]
    narrowed = replace(project, configuration=needs.narrow(project.configuration, baselines))
    accepted = [Fingerprints.of(own, window) for own in (project, narrowed)]
    # No fingerprint covers attributes that come from the log, and old weights must never meet new ones.
    may_reuse = reuse and not needs.reads_item_attributes
    stored = reversed(project.runs.of_date(window.date)) if may_reuse else ()
    runs = [run for run in stored if _is_reusable(run, accepted, needs, project)]
    found = {
        name: own for name, source in models.items() if (own := next(_matches(runs, name, source), None))
    }
    if missing := [name for name in models if name not in found]:
        entrants = Entrants([source for name in missing if (source := models[name])])
        run = evaluate_date(narrowed, window, entrants, kind=GATE)
        if entrants.refusals:
            raise InputError(describe_refusals(entrants.refusals))
        found |= {name: Evidence(run, name) for name in missing}
    return found


def perfect_value(run: Run, metric: str) -> float:
    """Return the mean for lists of exactly the relevant items, in any order. For precision it is far below 1."""
    parsed, values = Metric.parse(metric), []
    if parsed.attributes or getattr(parsed, "places_unranked", False):  # These need more than the run keeps.
        return parsed.bounds[1]
    for rows in map(read_parquet, run.per_user_files("relevance")):
        request = rows.select(pl.struct(key for key in REQUEST_KEYS if key in rows).rle_id()).to_series()
        codes = request.to_numpy().astype(np.int32)
        relevant = Pairs(codes, np.arange(len(codes)), int(codes[-1]) + 1)
        grader = Grader(relevant, rows["grade"].to_numpy(), [parsed], extremes=False)
        values.append(grader.full(np.zeros_like(codes), relevant.counts[codes]).value[0])
    return float(np.nanmean(np.concatenate(values)))


def _is_reusable(run: Run, accepted: Sequence[Fingerprints], needs: Needs, project: Project) -> bool:
    stored = Fingerprints(run.facts["data_fingerprint"], run.facts["settings_fingerprint"])
    # Only the settings' fingerprint covers the impressions.
    matches = stored in accepted if project.configuration.impressions else stored.data == accepted[0].data
    searched_for_leaks = json.loads(run.facts["configuration"]).get("gate", {}).get("find_leaks", True)
    if (
        not matches
        or (project.configuration.gate.find_leaks and not searched_for_leaks)
        or f"nightrank {version('nightrank')}" not in run.facts["versions"].split(", ")
        or not all(run.per_user_files(table) for table in ("values", "lists"))
    ):
        return False
    values = run.scan("values")
    return set(needs.metrics) <= set(values.collect_schema()) and all(
        len(values.filter(segment=segment).head(1).collect()) for segment in needs.item_segments
    )


def _matches(runs: Sequence[Run], name: str, source: Source | None) -> Iterator[Evidence]:
    for run in runs:
        if source is None:
            if name not in run.models and name in run.table("metrics")["model"]:
                yield Evidence(run, name)
        elif not source.runs_code:  # Nothing tells whether code would give the same again.
            wanted = source.fingerprint, source.kind, None
            for stored, model in run.models.items():
                if (model["fingerprint"], model["kind"], model["refused"]) == wanted:
                    yield Evidence(run, stored)
