"""The one key by which stored results are reused, by the night and by the gate.

A stored value stands for a new one if its split, its model and its measure have the same hashes. A measure is one
thing that a plan asks for, such as a metric or a way of sampling. Users' code may read anything, so what it computes
is never reused.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any

import polars as pl

from eval_core.common.digests import digest
from eval_core.common.registry import is_built_in
from eval_core.common.user_code import plugin_text
from eval_core.configuration import Configuration
from eval_core.engine.models import BaselineModel, Model
from eval_core.engine.scoring import Plan
from eval_core.events.calendar import Window
from eval_core.metrics.segments import is_item_segment
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.side_inputs import (
    dated_content,
    eligibility_content,
    items_content,
    logged_items_content,
)
from eval_core.tasks import BASELINES
from eval_core.warehouse.runs import DamagedFileError, Run

MEASURES = "measures"  # the table of a run that holds the hash of each
# These start the names of some measures.
DIGEST = "digest"
KEPT_VALUES = "values of"
CODE = "code of"
LOGGED_ITEMS = "items in the log"
_MEANING: dict[str, Any] = {
    "timezone": True,
    "day_starts": True,
    "log": {"columns", "where", "query", "duplicates", "missing_ids"},
    "relevance": True,
    "outcomes": True,
    "eligibility": True,
    "evaluation": {"task", "average", "session_gap", "window", "seen", "catalogue", "seed"},
}


def definition(configuration: Configuration) -> str:
    """Return a hash of the settings that change what a number means. Defaults add nothing."""
    settings = configuration.model_dump(include=_MEANING, exclude_defaults=True)
    task_settings = configuration.task.model_dump(exclude_defaults=True)
    settings["evaluation"] = settings.get("evaluation", {}) | task_settings
    return digest({name: table for name, table in settings.items() if table != {}})[:8]


@dataclass(frozen=True)
class ContentKey:
    split: str | None  # None for a run that rests on events which were forgotten since
    measures: Mapping[str, str]  # by each thing that is measured, a hash of what else it depends on
    # Whether the task, a metric or a baseline is a user's.
    runs_code: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, project: Project, window: Window, plan: Plan) -> "ContentKey":
        """Return the key of scoring this plan now."""
        configuration = project.configuration
        impressions = None
        if settings := configuration.impressions:
            content = dated_content(configuration, settings.path, settings, window.date)
            impressions = (content, settings.model_dump(exclude_defaults=True))
        classes = [type(configuration.task), *map(type, plan.metrics)]
        return cls(
            split=_split_key(project, window, impressions),
            measures={name: digest(facts) for name, facts in _measures(project, window, plan, impressions)},
            runs_code=not all(map(is_built_in, classes)),
        )

    @classmethod
    def of_run(cls, run: Run) -> "ContentKey":
        """Return the key that a run was scored under. One of an earlier version has no measures."""
        measures = {}
        with suppress(DamagedFileError):
            if run.has(MEASURES):
                measures = dict(run.table(MEASURES)["name", "hash"].rows())
        return cls(run.facts["data_fingerprint"], measures)

    def with_baselines(self, names: Collection[str]) -> "ContentKey":
        """Return the key of a run that also scores these baselines."""
        measures = {_baseline_measure(name): digest(_code_of(BASELINES[name])) for name in names}
        runs_code = self.runs_code or not all(is_built_in(BASELINES[name]) for name in names)
        return ContentKey(self.split, {**self.measures, **measures}, runs_code)

    def without(self, *prefixes: str) -> "ContentKey":
        """Return the key less the measures whose names start so."""
        measures = {name: value for name, value in self.measures.items() if not name.startswith(prefixes)}
        return replace(self, measures=measures)

    @property
    def settings(self) -> str:
        """One hash of all the measures."""
        return digest(self.measures)

    def table(self) -> pl.DataFrame:
        return pl.DataFrame({"name": list(self.measures), "hash": list(self.measures.values())})

    def has_other_code_than(self, stored: "ContentKey") -> bool:
        """Return whether a user's metric that both measure was edited in between."""
        shared = self.measures.keys() & stored.measures.keys()
        return any(self.measures[name] != stored.measures[name] for name in shared if name.startswith(CODE))

    def stored_as(self, run: Run, model: Model) -> str | None:
        """Return the name under which a run holds all these measures of the model, if it does."""
        stored = ContentKey.of_run(run)
        is_covered = stored.split == self.split and self.measures.items() <= stored.measures.items()
        if not is_covered or self.runs_code or not model.is_repeatable:
            return None
        if isinstance(model, BaselineModel):
            return model.label if _baseline_measure(model.label) in stored.measures else None
        scored = (row for row in run.models.values() if not row["refused"])
        return next((row["name"] for row in scored if row["fingerprint"] == model.fingerprint), None)


def _split_key(project: Project, window: Window, impressions: object) -> str:
    """Return a hash of the requests, relevance and catalogue that every model is judged on."""
    configuration = project.configuration
    task = configuration.task
    catalogue = configuration.evaluation.catalogue
    facts: list[object] = [
        definition(configuration),
        project.timeline.digest(window.read_until),
        catalogue and dated_content(configuration, catalogue.path, catalogue, window.date),
        window.incomplete_because,
    ]
    requests = [impressions] if task.graded_from == "impression" else []
    facts += eligibility_content(configuration, window.date)
    return digest(*facts, *requests, *_code_of(type(task)))


def _measures(
    project: Project, window: Window, plan: Plan, impressions: object
) -> Iterator[tuple[str, object]]:
    """Yield each thing that the plan measures, with what it depends on beside the split and the model."""
    configuration = project.configuration
    reads_attributes = any(metric.attributes for metric in plan.metrics)
    segments_by_attribute = plan.segments_items and bool(plan.item_attributes)
    items = items_content(project, window.date)
    yield "version", version("nightrank")
    if (reads_attributes or segments_by_attribute) and (logged := logged_items_content(project, window.date)):
        yield LOGGED_ITEMS, logged
    for metric in plan.metrics:
        yield f"metric {metric}", items if metric.attributes else None
        if code := _code_of(type(metric)):
            yield f"{CODE} {metric}", code
    for sampling in plan.samplings:
        yield f"candidates {sampling}", None
    for depth in plan.digest_depths:
        yield f"{DIGEST} {depth}", None
    if plan.segments_items:
        yield "item segments", items if segments_by_attribute else None
        for segment in filter(is_item_segment, plan.kept_segments):
            yield f"{KEPT_VALUES} {segment}", None
    if plan.segments_users:
        settings = configuration.segments
        content = dated_content(configuration, settings.attributes, settings, window.date)
        yield "user segments", [content, settings.model_dump(exclude_defaults=True)]
    if plan.describes_top:
        yield "top", plan.top_k
    if plan.diagnoses:  # It goes by the main metric, and has the items' titles.
        yield "diagnosis", [list(map(str, plan.metrics)), items]
    for funnel in plan.funnels:
        yield f"stages {funnel.model}", [funnel.sources, funnel.depth]
    if plan.finds_leaks:
        yield "leaks", None
    if plan.position_curve:
        yield "reward", impressions


def _baseline_measure(name: str) -> str:
    return f"baseline {name}"


def _code_of(cls: type) -> list[str]:
    return [] if is_built_in(cls) else [plugin_text(cls).hex()]
