"""The artifact that will ship beside the one that was judged, on a sample of the scored users."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from eval_core.common.ids import UNKNOWN
from eval_core.common.sqlfiles import fetch
from eval_core.configuration import Configuration
from eval_core.engine.requests import CONTEXT_EVENTS
from eval_core.engine.split import CodedSplit
from eval_core.engine.truth import Named, OwnSplit
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.gate.freshness import FreshCheck, Profile, compare_profiles
from eval_core.metrics.names import Metric
from eval_core.pipeline.gating.request import Entry, absolute
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.preparation import read_model, with_training
from eval_core.pipeline.scoring.sources import Source, find_source
from eval_core.ranking.factors import Factors
from eval_core.tasks.shard import Rules
from eval_core.warehouse.runs import Run

SAMPLE_USERS = 10_000
_NO_ITEM = "\0 no item"
_LEAST_DEPTH, _MOST_DEPTH = 10, 100


def find_fresh(path: str | Path, candidate: Entry, configuration: Configuration, window: Window) -> Source:
    """It is read like the candidate, less any filter that would pick the judged date's rows."""
    if not (settings := candidate.settings):
        raise InputError(f"--fresh is compared with the candidate's output, and '{candidate.name}' has none.")
    dated = {key: None for key in ("where", "query") if "{date}" in (getattr(settings, key) or "")}
    # It meets no labels, so where its training data ends is no matter.
    own = {
        "path": absolute(path),
        "scorer": None,
        "recipe": None,
        "fallback": None,
        "trained_until": window.date,
    }
    return find_source("fresh", settings.model_copy(update=own | dated), configuration, window.date)


def compare_fresh(project: Project, judged: Source, fresh: Source, run: Run) -> tuple[FreshCheck, ...]:
    rules, split = project.configuration.gate, _sample(project, run)
    depth = min(max(Metric.parse(rules.metric).k or 0, _LEAST_DEPTH), _MOST_DEPTH)
    with project.workspace() as workspace:
        before, after = (
            project.steps.run(
                f"Profiling {own.name}",
                profile,
                with_training(own, project, workspace.folder),
                split,
                depth,
                workspace.folder,
            )
            for own in (judged, fresh)
        )
    return compare_profiles(before, after, depth, rules.fresh)


def profile(source: Source, split: CodedSplit, depth: int, folder: Path) -> Profile:
    """Return what the model itself, without its fallback, gives the split's one batch."""
    model = read_model(source, split, folder)
    placements = model.ranker(split, 0).place(split[0], depth, depth)
    unknown = placements.counts.get("list_rows_outside_catalogue", 0) / max(
        1, placements.counts.get("list_rows", 0)
    )
    if model.kind == "factors" and isinstance(factors := source.load_scorer(), Factors):
        unknown = float(np.mean(split.catalogue.items.encode(factors.item_ids) == UNKNOWN))
    source.check_unchanged()
    assert placements.top
    return Profile(
        placements.served, placements.length, unknown, placements.top, is_list=model.kind == "lists"
    )


def _sample(project: Project, run: Run) -> CodedSplit:
    """Return some scored users, over every item of the log.

    What they have seen up to now leaves both artifacts: a later one rightly drops it, and factors never do.
    """
    connection = project.store.connection
    scored = run.scan("users").select("user_id").collect().to_series().sort()
    users = scored.gather(np.random.default_rng(0).permutation(len(scored))[:SAMPLE_USERS])
    query = "select distinct user_id as user, item_id as item from events where user_id in ?::varchar[]"
    history = fetch(connection, query, [users.to_list()])
    items = fetch(connection, "select item_id as item from item_ids")
    # A user needs a relevant item to be a request. No model ranks this one.
    anything = Named("the log", pl.DataFrame({"user": users, "item": _NO_ITEM, "grade": 1.0}))
    own = OwnSplit(
        anything,
        Named("the log", history),
        Named("the log", items.vstack(pl.DataFrame({"item": [_NO_ITEM]}))),
    )
    rules = Rules(excludes_seen=not project.configuration.evaluation.repeats_count, context=CONTEXT_EVENTS)
    split = own.coded(rules, SAMPLE_USERS, most_rows=2**40 // SAMPLE_USERS)
    return replace(split, catalogue=replace(split.catalogue, size=len(items)))
