"""The event store → the split of one date, for the configuration's task."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from eval_core.common.dates import microseconds
from eval_core.common.hashes import hash_ids
from eval_core.common.ids import Vocabulary
from eval_core.engine.audiences import (
    by_audience,
    eligible_catalogue,
    refuse_nothing_allowed,
    with_eligibility,
)
from eval_core.engine.catalogue import catalogue_of, with_attributes, with_exclusions
from eval_core.engine.coded_split import CodedSplit, Keys
from eval_core.engine.models import Needs
from eval_core.engine.quality import known_counts
from eval_core.engine.requests import CONTEXT_EVENTS
from eval_core.engine.splitting import Splitting, outcome_input, shard_bounds
from eval_core.engine.truth import Named
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring import memory, side_inputs
from eval_core.pipeline.scoring.grading import drop_grades
from eval_core.pipeline.scoring.served import Impressions, stage_impressions, uses_impressions
from eval_core.pipeline.scoring.store_queries import StoreQueries
from eval_core.pipeline.scoring.workspace import Shared
from eval_core.ranking.batch import Catalogue
from eval_core.readers.eligibility import EligibilityTable
from eval_core.readers.id_overlap import check_shared, check_spelling
from eval_core.readers.tables.checked import CHUNK_ROWS
from eval_core.results.few_scored import main_cause
from eval_core.tasks import Task
from eval_core.tasks.baselines import POPULAR_DAYS
from eval_core.tasks.shard import DAY, Rules


def split_log(
    project: Project, window: Window, folder: Path, needs: Needs, only_user: str | None = None
) -> CodedSplit:
    """Cut the split. A large one is kept in files in `folder`. With `only_user`, nobody else gets a request."""
    project.timeline.refuse_empty(window)
    configuration = project.configuration
    rules = _rules(project, window, needs)
    shown = None
    if uses_impressions(configuration):
        file = folder / "impressions.parquet"
        shown = project.steps.run(
            "Reading the impressions", stage_impressions, project, window, file, only_user, needs.curve
        )
    splitting, counts = project.steps.run(
        f"Splitting at {window.date}",
        partition_log,
        project,
        window,
        folder,
        rules,
        shown,
        only_user,
        watch=project.store.connection,
    )
    shared = Shared(splitting, folder, configuration.user_code)
    project.steps.run_batches(
        "Cutting requests", cut_batch, shared, len(splitting), memory.workers_for(configuration), list
    )
    split = splitting.finish("the log's window")
    split = replace(split, is_one_user=only_user is not None, curve=shown.curve if shown else None)
    split = split.with_counts({"window_events": window.events, "window_pairs": split.graded_pairs}, *counts)
    if not split.counts["users"] and only_user is None:
        raise InputError(_nobody_to_score(window, split))
    return split


def cut_batch(splitting: Shared[Splitting], number: int) -> None:
    splitting.value.cut(number)


def partition_log(
    project: Project,
    window: Window,
    folder: Path,
    rules: Rules,
    shown: Impressions | None,
    only_user: str | None,
) -> tuple[Splitting, list[Mapping[str, int]]]:
    """Grade the window, and partition its grades and the history by shard of users.

    It also returns the counts of the grading and of each further input.
    """
    configuration = project.configuration
    store = StoreQueries(project, window, rules, only_user)
    listed = side_inputs.read_catalogue(configuration, window.date)
    items = side_inputs.read_items(project, window.date)
    allowed = side_inputs.read_allowed(configuration, window)
    catalogue = _catalogue(store.items, listed, shown, allowed, window, configuration.task)
    if items:
        catalogue = with_attributes(catalogue, items.rows, items.name, "the log")
    users = _with_shown_users(store, shown) if shown else store.users()
    if users.is_empty():
        raise InputError(_nobody_came(window, configuration.task.graded_from, only_user))
    counts = [store.counts, *(table.counts for table in (shown, listed, items) if table)]
    if allowed:
        catalogue, of_users = with_eligibility(
            catalogue, allowed, users["user_id"], is_whole=only_user is None
        )
        counts.append(of_users)
        users = users[by_audience(catalogue)]

    rows = users["rows"].to_numpy()
    bounds = shard_bounds(
        rows, store.event_count, memory.batch_users(configuration), memory.batch_rows(configuration)
    )
    needs_files = memory.needs_files(configuration, max(store.event_count, rows.sum()))
    keys = Keys(Vocabulary(users["user_id"]), bounds)
    asked = users["user"].to_numpy()
    splitting = Splitting(
        configuration.task,
        rules,
        catalogue,
        keys,
        folder if needs_files else None,
        last_events=store.last_events(asked),
    )
    codes = store.first_free_user_code + len(users)
    splitting.partition_by_shard("graded", store.graded(catalogue), asked, codes)
    for outcome in rules.outcomes:
        store.grade(outcome)
        splitting.partition_by_shard(
            outcome_input(outcome), store.graded(catalogue, only_positive=True), asked, codes
        )
    drop_grades(project.store.connection)  # Scoring needs the memory.
    splitting.partition_by_shard("events", store.events(catalogue), asked, codes)
    if shown:
        splitting.partition_impressions(shown.rows.collect_batches(chunk_size=CHUNK_ROWS))
    project.store.release_cache()
    return splitting, counts


def _rules(project: Project, window: Window, needs: Needs) -> Rules:
    evaluation = project.configuration.evaluation
    task = project.configuration.task
    calendar = project.calendar
    cutoff = microseconds(window.start)
    within = evaluation.seen.within if evaluation.seen else None
    [salt] = hash_ids(pl.Series([f"{window.date} {task.name} {task.variant}"]), evaluation.seed)
    return Rules(
        cutoff=cutoff,
        popular_during=(microseconds(calendar.start(window.date, -POPULAR_DAYS)), cutoff),
        excludes_seen=evaluation.excludes_seen,
        seen_since=microseconds(calendar.start(window.date, -within)) if within else None,
        seen_within=within * DAY if within else None,
        repeats_count=evaluation.repeats_count,
        salt=int(salt),
        context=CONTEXT_EVENTS if needs.contexts else 0,
        baselines=tuple(sorted(needs.baselines)),
        outcomes=tuple(project.configuration.outcomes),
        harms=project.configuration.harms,
    )


def _catalogue(
    logged: pl.DataFrame,
    listed: Named | None,
    shown: Impressions | None,
    allowed: EligibilityTable | None,
    window: Window,
    task: Task,
) -> Catalogue:
    """Code every item. Side inputs that spell ids otherwise than the log are refused."""
    known = Vocabulary(logged["item_id"])
    inside = [known.ids]
    outside = []
    if listed:
        check_shared("item", listed.rows["item"], listed.name, known, "the log")
        inside = [listed.rows["item"]]
        outside = [known.ids]
    if shown:
        shown_items = shown.rows.select(pl.col("item").unique().sort()).collect(engine="streaming")["item"]
        check_spelling("item", shown_items, shown.name, known, "the log")
        (outside if task.candidates.is_catalogue else inside).append(shown_items)
    if allowed:
        check_shared("item", allowed.item_ids, allowed.name, known, "the log")
        start = microseconds(window.start)
        refuse_nothing_allowed(allowed, start, f"the cutoff, {window.start} UTC")
        end = start + 1 if task.asks_at_cutoff else microseconds(window.end)
        catalogue = eligible_catalogue(
            allowed, (start, end), listed.rows["item"] if listed else None, [known.ids], outside
        )
    else:
        catalogue = with_exclusions(catalogue_of(inside, outside), [known.ids])
    has_history = np.zeros(len(catalogue.items), dtype=bool)
    has_history[catalogue.items.encode(known.ids.filter(logged["has_history"]))] = True
    return replace(catalogue, has_history=has_history)


def _with_shown_users(store: StoreQueries, shown: Impressions) -> pl.DataFrame:
    """Return the graded users and those who only have impressions. Those whom the log lacks get codes of their own."""
    impressions = (
        shown.rows.group_by(user_id="user").agg(rows=pl.len().cast(pl.Int64)).collect(engine="streaming")
    )
    codes = store.user_codes()
    check_spelling("user", impressions["user_id"], shown.name, Vocabulary(codes["user_id"]), "the log")
    users = pl.concat([store.users()["user_id", "rows"], impressions]).group_by("user_id").sum()
    users = users.join(codes, "user_id", "left").sort(pl.col("user_id").str.len_chars(), "user_id")
    return users.with_columns(pl.col("user").fill_null(pl.int_range(pl.len()) + store.first_free_user_code))


def _nobody_came(window: Window, kind: str, only_user: str | None) -> str:
    if only_user is None:
        return f"The window {window} has no {kind}. Check the times of [impressions], or choose another date."
    return (
        f"The user '{only_user}' is not scored: they have no {kind} in the window {window}. "
        "Choose another user or date."
    )


def _nobody_to_score(window: Window, split: CodedSplit) -> str:
    counts = split.counts
    kinds = known_counts(split.task)
    found = [
        kinds[cause.count].sentence(counts[cause.count], counts.get(kinds[cause.count].out_of or ""))
        for cause in split.task.causes
        if counts.get(cause.count)
    ]
    opening = f"The window {window} has no relevant item, so nobody can be scored."
    return " ".join([opening, *found, main_cause(split.task, counts).remedy])
