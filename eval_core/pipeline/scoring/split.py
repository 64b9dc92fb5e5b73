"""The split: the log → history, catalogue and graded relevance, written out by batch of users."""

import datetime as dt
from dataclasses import dataclass

import duckdb
import numpy as np
import polars as pl

from eval_core.common.arrays import Ints
from eval_core.common.ids import Vocabulary
from eval_core.common.sqlfiles import fetch, literal, statement
from eval_core.engine.scoring import batch_size, drawn_sizes
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring import side_inputs
from eval_core.pipeline.scoring.grading import amount_sql
from eval_core.pipeline.scoring.segments import label_users
from eval_core.pipeline.scoring.workspace import Workspace, catalogue_of
from eval_core.ranking.baselines import POPULAR_DAYS
from eval_core.ranking.batch import Catalogue
from eval_core.ranking.candidates import parse_samplings
from eval_core.readers.overlap import check_shared, check_spelling
from eval_core.readers.tables.checked import MAX_GRADE

# The rows of history, relevance and impressions at which a batch ends.
_BATCH_ROWS = 4_000_000


@dataclass(frozen=True)
class Split:
    users: Vocabulary  # batch after batch: the users who are scored, then those who only have impressions
    bounds: Ints  # batch b has the users from bounds[b] up to bounds[b + 1]
    catalogue: Catalogue
    grades: pl.DataFrame  # how many `pairs` have each `grade`
    counts: dict[str, int]

    @property
    def batches(self) -> int:
        return len(self.bounds) - 1


def split_log(project: Project, window: Window, workspace: Workspace) -> Split:
    connection = project.store.connection
    project.timeline.refuse_empty(window)
    _set_variables(project, window)
    listed = side_inputs.stage(project, window, workspace)
    _grade(project)
    for name in ("codes", "history", "relevance", "batches"):
        connection.execute(statement(f"relevance/{name}"))
    counts = fetch(connection, statement("relevance/counts")).row(0, named=True)
    if not counts["users"]:
        raise InputError(_nobody_to_score(window, counts))

    items = fetch(connection, statement("relevance/catalogue"))
    _check_ids(project, listed)
    users = fetch(
        connection,
        "select user_id, is_scored, history_items, batch from users order by batch, index_in_batch",
    )
    grades = fetch(connection, "select grade, count(*) as pairs from relevance group by grade order by grade")
    folders = {table: literal(workspace.folder / table) for table in ("relevance", "seen", "shown")}
    connection.execute(statement("relevance/write_batches", **folders))

    workspace.write_items(items)
    labelled, attribute_counts = label_users(users, project.configuration, window)
    bounds = np.concatenate([[0], np.cumsum(np.bincount(users["batch"].to_numpy()))])
    for batch in range(len(bounds) - 1):
        workspace.write("users", batch, labelled[int(bounds[batch]) : int(bounds[batch + 1])])
    counts = {"window_events": window.events} | counts | attribute_counts
    return Split(Vocabulary(users["user_id"]), bounds, catalogue_of(items), grades, counts)


def free_memory(project: Project) -> None:
    project.store.connection.execute(statement("relevance/clear"))


def _set_variables(project: Project, window: Window) -> None:
    configuration, calendar = project.configuration, project.calendar
    seen, thresholds = configuration.evaluation.seen, configuration.relevance.thresholds
    variables = {
        "cutoff": window.start,
        "read_until": window.read_until,
        "popular_since": calendar.start(window.date, -POPULAR_DAYS),
        "seen_since": calendar.start(window.date, -seen.within) if seen and seen.within else dt.datetime.min,  # noqa: DTZ901
        "min_rating": configuration.relevance.min_rating,
        "thresholds": list(thresholds) if thresholds else None,
        "has_catalogue_file": configuration.evaluation.catalogue is not None,
        "batch_users": batch_size(
            configuration.batch_users, *drawn_sizes(parse_samplings(configuration.samplings))
        ),
        "batch_rows": _BATCH_ROWS,
    }
    for name, value in variables.items():
        project.store.connection.execute(f"set variable {name} = ?", [value])


def _grade(project: Project) -> None:
    connection, rule = project.store.connection, project.configuration.relevance
    try:
        connection.execute(
            statement("relevance/graded", amount=amount_sql(project.configuration, project.log))
        )
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        if not rule.sql:
            raise
        raise InputError(
            f"{project.configuration.file.name}: [relevance] sql failed. {str(error).splitlines()[0]} It must be "
            'one aggregate over the columns event, value and time, such as "least(3, count(*))".'
        ) from None
    for user, item, grade in fetch(
        connection, statement("relevance/bad_grade"), {"largest": MAX_GRADE}
    ).rows():
        cause = "negative" if grade < 0 else "NaN or infinite"
        raise InputError(
            f"The log gives user '{user}' and item '{item}' a grade of {grade:g}, and a grade cannot be {cause}. "
            "Set a rule under [relevance] that makes it 0, such as min_rating, or drop such rows with `where`."
        )


def _check_ids(project: Project, listed: side_inputs.Listed) -> None:
    """Ids that side inputs spell differently from the log would pass for other users and items."""

    def ids(query: str) -> pl.Series:
        return fetch(project.store.connection, query).to_series()

    if listed.catalogue_name or listed.impressions_name:
        logged = Vocabulary(ids("select distinct item_id from graded"))
    if listed.catalogue_name:
        check_shared("item", ids("from catalogue_file"), listed.catalogue_name, logged, "the log")
    if name := listed.impressions_name:
        check_spelling("item", ids("select distinct item_id from shown"), name, logged, "the log")
        active = Vocabulary(ids("select distinct user_id from graded"))
        check_spelling("user", ids("select distinct user_id from shown"), name, active, "the log")


def _nobody_to_score(window: Window, counts: dict[str, int]) -> str:
    return (
        f"The window {window} is empty of relevant items, so nobody can be scored. Of its "
        f"{counts['window_pairs']:,} pairs of user and item, {counts['pairs_not_relevant']:,} have grade 0 and "
        f"{counts['relevant_pairs_seen']:,} were seen before. Check [relevance], and `seen` under [evaluation]."
    )
