"""Set the artifact that will ship beside the judged one, on a sample of users or of seed items."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from eval_core.common.ids import UNKNOWN
from eval_core.configuration import Configuration
from eval_core.engine.answers import answered
from eval_core.engine.models import Model, lists_model, scorer_model
from eval_core.engine.split import CodedSplit
from eval_core.errors import InputError
from eval_core.events.calendar import Window, utc_now
from eval_core.gate.freshness import PROFILE_DEPTH, FreshCheck, Profile, compare_profiles
from eval_core.metrics.names import Metric
from eval_core.pipeline.gating.fresh_sample import FreshSample, Key, draw_sample
from eval_core.pipeline.gating.request import absolute
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.preparation import read_model, with_training
from eval_core.pipeline.scoring.sources import Source, find_source
from eval_core.ranking.factors import Factors
from eval_core.readers.tables.table import open_table
from eval_core.tasks.shard import Task

_LEAST_DEPTH = 10


def find_fresh(path: str | Path, candidate: Source, configuration: Configuration, window: Window) -> Source:
    """Return the file as a source that is read like the candidate, less any filter on the judged date."""
    settings = candidate.settings
    dated = {key: None for key in ("where", "query") if str(window.date) in (getattr(settings, key) or "")}
    # It meets no labels, so where its training data ends is no matter.
    own = {"path": absolute(path), "trained_until": window.date} | dict.fromkeys(
        ("scorer", "recipe", "fallback")
    )
    return find_source("fresh", settings.model_copy(update=own | dated), configuration, window.date)


def train_fresh(project: Project, candidate: Source, folder: Path) -> Source:
    """Train the candidate's recipe on the whole log."""
    untrained = replace(candidate, name="fresh", trained_until=utc_now(), artifact=None, fallback=None)
    return with_training(untrained, project, folder)


def compare_fresh(
    project: Project, judged: Source, fresh: Source, window: Window, folder: Path
) -> tuple[FreshCheck, ...]:
    rules, task = project.configuration.gate, project.configuration.task
    if (key := key_of(judged, task)) != key_of(fresh, task):
        raise InputError(
            f"{judged.path} ranks items by {key}, and {fresh.path} does not. Give one of the same form."
        )
    sample = draw_sample(project, key, window.start)
    before, after = (
        project.steps.run(f"Profiling {source.name}", profile, source, sample, folder)
        for source in (judged, fresh)
    )
    depth = min(max(Metric.parse(rules.metric).k or 0, _LEAST_DEPTH), PROFILE_DEPTH)
    return compare_profiles(before, after, depth, rules.fresh, sample.facts)


def key_of(source: Source, task: Task) -> Key:
    """Return what the model gives a list for. Lists for a window's requests are refused."""
    if not source.is_scorer:
        with source.open() as table:
            roles = set(table.roles)
    elif source.answers_requests:
        roles = {"user" if "user" in task.keys else "seed"}
    else:
        scorer = source.load_scorer()
        has_users = "user" in task.keys and (not isinstance(scorer, Factors) or len(scorer.user_ids))
        roles = {"user" if has_users else "seed"}
    if "request" in roles and "request" in task.keys:
        raise InputError(
            f"{source.path} answers requests, and a fresh artifact is checked on users or seed items. "
            "Give lists by user, a neighbours table, factors or a recipe, or leave the fresh artifact out."
        )
    return "seed" if "seed" in roles else "user"


def profile(source: Source, sample: FreshSample, folder: Path) -> Profile:
    """Return what the model itself, without its fallback, gives the sample."""
    model, unknown = _read(source, sample, folder)
    split = sample.split
    placements = model.ranker(split, 0).place(split[0], PROFILE_DEPTH, PROFILE_DEPTH)
    if rows := placements.counts.get("list_rows"):
        unknown = placements.counts.get("list_rows_outside_catalogue", 0) / rows
    source.check_unchanged()
    assert placements.top
    return Profile(
        placements.served, placements.length, unknown, placements.top, is_list=model.kind == "lists"
    )


def _read(source: Source, sample: FreshSample, folder: Path) -> tuple[Model, float]:
    """Return the model, with seeds in the place of users, and for factors the share of unknown items."""
    key, split = sample.key, sample.split
    if source.answers_requests:
        name = f"The function '{source.path}'"
        with answered(source.load_function(), name, sample.calls()) as rows:
            by_user = rows.drop("request_id", strict=False).rename({"seed_item_id": "user_id"}, strict=False)
            return _lists_by_user(by_user, name, split), 0.0
    if source.is_scorer and isinstance(given := source.load_scorer(), Factors):
        items = given.item_ids, given.item_factors
        factors = given if key == "user" else Factors(*items, *items, given.item_bias)
        unknown = float(np.mean(split.catalogue.items.encode(given.item_ids) == UNKNOWN))
        return scorer_model(lambda: factors, source.path, split), unknown
    if key == "user":
        return read_model(source, split, folder), 0.0
    with source.open() as table:
        by_seed = table.rows.rename({"seed": "user_id", "item": "item_id"})
        return _lists_by_user(by_seed, table.name, split), 0.0


def _lists_by_user(rows: pl.LazyFrame, name: str, split: CodedSplit) -> Model:
    with open_table(rows, "lists", name=name) as table:
        return lists_model(table, split, lambda _: None)
