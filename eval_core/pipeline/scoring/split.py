"""The event store → the split of one date, for the configuration's task."""

import datetime as dt
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints
from eval_core.common.hashes import hash_ids
from eval_core.common.ids import UNKNOWN, Vocabulary
from eval_core.common.sqlfiles import Connection, fetch, statement
from eval_core.configuration import Configuration
from eval_core.engine.catalogue import catalogue_of, with_attributes
from eval_core.engine.requests import CONTEXT_EVENTS
from eval_core.engine.split import CodedSplit, Keys
from eval_core.engine.splitting import BATCH_ROWS, Splitting, shard_bounds
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring import side_inputs
from eval_core.pipeline.scoring.grading import grade_window
from eval_core.pipeline.scoring.workspace import Shared
from eval_core.ranking.baselines import POPULAR_DAYS
from eval_core.ranking.batch import Catalogue
from eval_core.readers.overlap import check_shared, check_spelling
from eval_core.readers.tables.checked import CHUNK_ROWS
from eval_core.tasks.shard import DAY, Events, Graded, Rules

# What one batch takes while it is cut or scored, with room to spare.
_BYTES_PER_ROW, _BYTES_PER_WORKER = 250, 1_500_000_000
# The rows of all batches stay in memory if, at this size, they fit in `memory_limit`.
_BYTES_PER_STORED_ROW = 160
_UNITS = {"user": "null", "slate": "null", "step": "epoch_us(time)", "basket": "session"}


def workers_for(configuration: Configuration) -> int:
    return max(1, configuration.memory_limit // _BYTES_PER_WORKER)


def split_log(
    project: Project,
    window: Window,
    folder: Path,
    *,
    baselines: Collection[str],
    contexts: bool = False,
    only_user: str | None = None,
) -> CodedSplit:
    """Cut the split, with what these baselines need. A large one is kept in files in `folder`.

    `contexts` gives each request its latest events. With `only_user`, nobody else gets a request.
    """
    project.timeline.refuse_empty(window)
    steps, configuration = project.steps, project.configuration
    rules = _rules(project, window, tuple(baselines), contexts)
    label, connection = f"Splitting at {window.date}", project.store.connection
    splitting, counts = steps.run(
        label, sort_out_log, project, window, folder, rules, only_user, watch=connection
    )
    steps.run_batches(
        "Cutting requests",
        cut_batch,
        Shared(splitting, folder, configuration.folder),
        len(splitting),
        workers_for(configuration),
    )
    split = splitting.finish("the log's window")
    split = replace(
        split,
        counts={"window_events": window.events} | counts | split.counts,
        is_one_user=only_user is not None,
    )
    if not split.counts["users"] and only_user is None:
        raise InputError(_nobody_to_score(window, split))
    return split


def cut_batch(splitting: Shared[Splitting], number: int) -> None:
    splitting.value.cut(number)


def sort_out_log(
    project: Project, window: Window, folder: Path, rules: Rules, only_user: str | None
) -> tuple[Splitting, dict[str, int]]:
    """Grade the window, and sort its grades and the history out by shard of users."""
    connection, configuration, unit = (
        project.store.connection,
        project.configuration,
        project.configuration.task.unit,
    )
    _create_views(project, window, only_user)
    asked = "false" if unit == "slate" else "true" if only_user is None else "user = getvariable('only_user')"
    grade_window(connection, configuration, project.log, project.event_kinds, _UNITS[unit], asked)
    counts = {} if unit == "slate" else fetch(connection, statement("relevance/counts")).row(0, named=True)
    shown = side_inputs.stage_impressions(configuration, window, folder / "impressions.parquet")
    if shown and only_user is not None:
        shown = shown[0], shown[1].filter(user=only_user)
    logged = fetch(connection, statement("relevance/items"))
    catalogue = _catalogue(project, window, logged, shown)
    # A basket of n items makes n requests, of n − 1 relevant items each.
    rows = (
        f"least(items, {rules.max_basket}) * items"
        if unit == "basket"
        else "8 * items"
        if unit == "step"
        else "items"
    )
    users = fetch(connection, statement("relevance/users", rows=rows))
    codes = 1 + int(fetch(connection, "select coalesce(max(user), 0) from user_ids").item())
    if shown:
        users = _with_shown_users(connection, users, *shown, first_free_code=codes)
    if users.is_empty():
        kind = "impression" if unit == "slate" else "event"
        raise InputError(
            f"The user '{only_user}' is not scored: they have no {kind} in the window {window}. Choose another."
            if only_user is not None
            else f"The window {window} has no {kind}. Check the times of [impressions], or choose another date."
        )

    most_rows = min(BATCH_ROWS, configuration.memory_limit // _BYTES_PER_ROW)
    all_rows = (
        0
        if only_user is not None and not rules.baselines
        else project.timeline.events(project.calendar.start(project.timeline.first_day), window.read_until)
    )
    bounds = shard_bounds(users["rows"].to_numpy(), all_rows, configuration.batch_users, most_rows)
    spills = (
        configuration.cluster
        or max(all_rows, users["rows"].to_numpy().sum()) * _BYTES_PER_STORED_ROW > configuration.memory_limit
    )
    splitting = Splitting(
        configuration.task,
        rules,
        catalogue,
        Keys(Vocabulary(users["user_id"]), bounds),
        folder if spills else None,
    )
    item_code = np.full(int(logged["item"].to_numpy().max()) + 1, UNKNOWN, dtype=np.int32)
    item_code[logged["item"].to_numpy()] = catalogue.items.encode(logged["item_id"])
    user_codes, codes = users["user"].to_numpy(), codes + len(users)
    graded = "select user, item, grade, unit::bigint as unit, first_time as time from graded"
    splitting.sort_out(
        "graded", (Graded(**own) for own in _chunks(connection, graded, item_code)), user_codes, codes
    )
    if only_user is None:  # Scoring needs its memory.
        connection.execute("drop table temp.graded")
    events = _events_query(project, rules, only_user)
    splitting.sort_out(
        "events", (Events(**own) for own in _chunks(connection, events, item_code)), user_codes, codes
    )
    if shown:
        splitting.sort_out_impressions(shown[1].collect_batches(chunk_size=CHUNK_ROWS))
    return splitting, counts


def _rules(project: Project, window: Window, baselines: tuple[str, ...], contexts: bool) -> Rules:
    evaluation, calendar, cutoff = (
        project.configuration.evaluation,
        project.calendar,
        _microseconds(window.start),
    )
    within = evaluation.seen.within if evaluation.seen else None
    requests = evaluation.requests if project.configuration.task.unit == "step" else ""
    return Rules(
        cutoff=cutoff,
        popular_during=(_microseconds(calendar.start(window.date, -POPULAR_DAYS)), cutoff),
        excludes_seen=evaluation.excludes_seen,
        seen_since=_microseconds(calendar.start(window.date, -within)) if within else None,
        seen_within=within * DAY if within else None,
        repeats_count=evaluation.repeats_count,
        only_shown=project.configuration.task.unit == "slate",
        all_requests=requests == "all",
        keeps_reloads=evaluation.reloads == "keep",
        max_basket=evaluation.max_basket,
        salt=int(hash_ids(pl.Series([f"{window.date} {evaluation.task} {requests}"]), evaluation.seed)[0]),
        context=CONTEXT_EVENTS * contexts,
        baselines=baselines,
    )


def _create_views(project: Project, window: Window, only_user: str | None) -> None:
    connection, gap = project.store.connection, project.configuration.evaluation.session_gap
    variables = {
        "cutoff": window.start,
        "read_until": window.read_until,
        "session_gap": dt.timedelta(seconds=gap or 0),
    }
    for name, value in variables.items():
        connection.execute(f"set variable {name} = ?", [value])
    connection.execute("set variable only_user = (select user from user_ids where user_id = ?)", [only_user])
    # Without a session, a user's events at one moment are one.
    events = statement("relevance/sessions_by_gap") if gap else "from coded_events"
    connection.execute(
        statement("relevance/events", events=events, session="coalesce(session, epoch_us(time))")
    )


def _events_query(project: Project, rules: Rules, only_user: str | None) -> str:
    """Select no more of the events than the task reads."""
    configuration, columns = project.configuration, ["user", "item", "epoch_us(time) as time"]
    if not (kinds := project.event_kinds)["makes_seen"].all():
        project.store.connection.execute(
            "set variable seen_events = ?::varchar[]",
            [kinds.filter("makes_seen")["event"].fill_null("").to_list()],
        )
        columns.append("list_contains(getvariable('seen_events'), coalesce(event, '')) as makes_seen")
    if configuration.task.unit in ("step", "basket") and (
        configuration.evaluation.session_gap or "session" in project.log.columns
    ):
        columns.append("session")
    reads_window = configuration.task.unit == "step" or (rules.only_shown and rules.context)
    conditions = ["true" if reads_window else "time < getvariable('cutoff')"]
    if only_user is not None and not rules.baselines:
        conditions.append("user = getvariable('only_user')")
    return f"select {', '.join(columns)} from known_events where {' and '.join(conditions)}"


def _chunks(connection: Connection, query: str, item_code: Ints) -> Iterator[dict[str, Any]]:
    """Stream a query's rows as arrays, with the split's codes for items. A column of nulls is left out."""
    for rows in pl.scan_arrow_c_stream(connection.sql(query)).collect_batches(chunk_size=CHUNK_ROWS):
        columns = {own.name: own.to_numpy() for own in rows if not own.has_nulls()}
        yield columns | {"item": item_code.take(columns["item"])}


def _catalogue(
    project: Project, window: Window, logged: pl.DataFrame, shown: tuple[str, pl.LazyFrame] | None
) -> Catalogue:
    """Ids that side inputs spell differently from the log would pass for other items, so those are refused."""
    configuration, known = project.configuration, Vocabulary(logged["item_id"])
    inside, outside = [known.ids], list[pl.Series]()
    if listed := side_inputs.read_catalogue(configuration, window.date):
        check_shared("item", listed.rows["item"], listed.name, known, "the log")
        inside, outside = [listed.rows["item"]], inside
    if shown:
        shown_items = shown[1].select(pl.col("item").unique().sort()).collect(engine="streaming")["item"]
        check_spelling("item", shown_items, shown[0], known, "the log")
        (inside if configuration.task.unit == "slate" else outside).append(shown_items)
    catalogue = catalogue_of(inside, outside)
    has_history = np.zeros(len(catalogue.items), dtype=bool)
    has_history[catalogue.items.encode(known.ids.filter(logged["has_history"]))] = True
    catalogue = replace(catalogue, has_history=has_history)
    items = side_inputs.read_items(configuration, window.date, project.log.columns)
    return with_attributes(catalogue, items.rows, items.name, "the log") if items else catalogue


def _with_shown_users(
    connection: Connection, users: pl.DataFrame, name: str, shown: pl.LazyFrame, first_free_code: int
) -> pl.DataFrame:
    """Add the users who only have impressions. Those whom the log lacks get codes of their own."""
    impressions = shown.group_by(user_id="user").agg(rows=pl.len().cast(pl.Int64)).collect(engine="streaming")
    stored = fetch(connection, "select user_id, user from user_ids")
    check_spelling("user", impressions["user_id"], name, Vocabulary(stored["user_id"]), "the log")
    both = pl.concat([users["user_id", "rows"], impressions]).group_by("user_id").sum()
    both = both.join(stored, "user_id", "left").sort(pl.col("user_id").str.len_chars(), "user_id")
    return both.with_columns(pl.col("user").fill_null(pl.int_range(pl.len()) + first_free_code))


def _microseconds(moment: dt.datetime) -> int:
    return int(np.datetime64(moment, "us").astype(np.int64))


def _nobody_to_score(window: Window, split: CodedSplit) -> str:
    counts = split.counts
    causes = {
        "pairs_not_relevant": "have grade 0",
        "relevant_pairs_seen": "were seen before",
        "steps_without_context": "steps follow no earlier event",
        "steps_reloaded": "steps repeat the one before",
        "baskets_of_one": "baskets hold one item",
    }
    found = " and ".join(f"{counts[name]:,} {text}" for name, text in causes.items() if name in counts)
    remedy = split.task.nothing_to_score
    return (
        f"The window {window} is empty of relevant items, so nobody can be scored. "
        f"Of its {counts['window_pairs']:,} pairs of user and item, {found}. {remedy}"
    )
