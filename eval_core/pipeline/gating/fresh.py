"""Set the artifact that will ship beside the judged one, on a sample of users or of seed items."""

import datetime as dt
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from eval_core.common.ids import UNKNOWN
from eval_core.common.sqlfiles import fetch
from eval_core.configuration import Configuration
from eval_core.engine.models import Model, lists_model, scorer_model
from eval_core.engine.requests import CONTEXT_EVENTS
from eval_core.engine.split import CodedSplit
from eval_core.engine.truth import Named, OwnSplit
from eval_core.errors import InputError
from eval_core.events.calendar import Window, utc_now
from eval_core.gate.freshness import PROFILE_DEPTH, FreshCheck, Profile, Sample, compare_profiles
from eval_core.metrics.names import Metric
from eval_core.pipeline.gating.request import absolute
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.preparation import read_model, with_training
from eval_core.pipeline.scoring.sources import Source, find_source
from eval_core.ranking.factors import Factors
from eval_core.readers.tables.table import open_table
from eval_core.tasks.shard import Rules, Task

Key = Literal["user", "seed"]

_SAMPLE = 5_000  # of those with an event since the cutoff, and as many of the rest
_LEAST_DEPTH = 10
_SAMPLE_QUERY = """
    select {column} as id, max(time) >= $cutoff as is_active, sum(if(time < $cutoff, 1, -1))::bigint as steadiness
    from events group by id
    qualify row_number() over (partition by is_active order by md5(id)) <= $most
"""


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
    split, sample = _sample(project, key, window.start)
    before, after = (
        project.steps.run(f"Profiling {own.name}", profile, own, key, split, folder)
        for own in (judged, fresh)
    )
    depth = min(max(Metric.parse(rules.metric).k or 0, _LEAST_DEPTH), PROFILE_DEPTH)
    return compare_profiles(before, after, depth, rules.fresh, sample)


def key_of(source: Source, task: Task) -> Key:
    """Return what the model gives a list for. One that answers a window's requests is refused."""
    if not source.is_scorer:
        with source.open() as table:
            roles = set(table.roles)
    elif source.answers_requests:
        roles = {"request"}
    else:
        scorer = source.load_scorer()
        has_users = "user" in task.keys and (not isinstance(scorer, Factors) or len(scorer.user_ids))
        roles = {"user" if has_users else "seed"}
    if "request" in roles and task.unit != "user":
        raise InputError(
            f"{source.path} answers requests, and a fresh artifact is checked on users or seed items. "
            "Give lists by user, a neighbours table or factors, or leave the fresh artifact out."
        )
    return "seed" if "seed" in roles else "user"


def profile(source: Source, key: Key, split: CodedSplit, folder: Path) -> Profile:
    """Return what the model itself, without its fallback, gives the split's one batch."""
    model, unknown = _read(source, key, split, folder)
    placements = model.ranker(split, 0).place(split[0], PROFILE_DEPTH, PROFILE_DEPTH)
    if rows := placements.counts.get("list_rows"):
        unknown = placements.counts.get("list_rows_outside_catalogue", 0) / rows
    source.check_unchanged()
    assert placements.top
    return Profile(
        placements.served, placements.length, unknown, placements.top, is_list=model.kind == "lists"
    )


def _read(source: Source, key: Key, split: CodedSplit, folder: Path) -> tuple[Model, float]:
    """Return the model, with seeds in the place of users, and for factors the share of unknown items."""
    if source.is_scorer and isinstance(given := source.load_scorer(), Factors):
        items = given.item_ids, given.item_factors
        factors = given if key == "user" else Factors(*items, *items, given.item_bias)
        unknown = float(np.mean(split.catalogue.items.encode(given.item_ids) == UNKNOWN))
        return scorer_model(lambda: factors, source.path, split), unknown
    if key == "user":
        return read_model(source, split, folder), 0.0
    with (
        source.open() as table,
        open_table(
            table.rows.rename({"seed": "user_id", "item": "item_id"}), "lists", name=table.name
        ) as own,
    ):
        return lists_model(own, split, lambda _: None), 0.0


def _sample(project: Project, key: Key, cutoff: dt.datetime) -> tuple[CodedSplit, Sample]:
    """Return a split with a request for each sampled user or seed, over every item of the log.

    What a user has seen up to now leaves both artifacts: a later one rightly drops it, and factors never do.
    """
    connection = project.store.connection
    query = _SAMPLE_QUERY.format(column="user_id" if key == "user" else "item_id")
    sampled = fetch(connection, query, {"cutoff": cutoff, "most": _SAMPLE}).sort("id")
    history = sampled.select(user="id", item="id")
    if key == "user":
        query = (
            "select distinct user_id as user, item_id as item from events where user_id in (select unnest(?))"
        )
        history = fetch(connection, query, [sampled["id"].to_list()])
    items = fetch(connection, "select item_id as item from item_ids")
    # A user needs a relevant item to be a request. No id starts with a space, so no model ranks this one.
    anything = sampled.select(user="id", item=pl.lit(" no item"), grade=1.0)
    own = OwnSplit(
        *(Named("the log", rows) for rows in (anything, history, items.vstack(anything[:1, ["item"]])))
    )
    excludes_seen = key == "seed" or not project.configuration.evaluation.repeats_count
    split = own.coded(
        Rules(excludes_seen=excludes_seen, context=CONTEXT_EVENTS),
        len(sampled),
        most_rows=2**40 // len(sampled),
    )
    in_order = split[0].user_ids.to_frame("id").join(sampled, "id", maintain_order="left")
    sample = Sample(in_order["is_active"].to_numpy(), in_order["steadiness"].to_numpy())
    return replace(split, catalogue=replace(split.catalogue, size=len(items))), sample
