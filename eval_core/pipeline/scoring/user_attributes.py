"""Each user's segment in every dimension: their activity, and the columns of the attribute file."""

import datetime as dt

import numpy as np
import polars as pl

from eval_core.common.categories import one_spelling
from eval_core.common.ids import UNKNOWN, Vocabulary
from eval_core.common.parallel import in_parallel
from eval_core.configuration import Configuration
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.origin import UserLabels
from eval_core.errors import InputError, suggestion
from eval_core.metrics.segments import ACTIVITY, FAMILIARITY, ITEM_ATTRIBUTE, POPULARITY, commonest
from eval_core.pipeline.scoring.side_inputs import open_dated
from eval_core.readers.id_overlap import check_shared
from eval_core.readers.user_rows import one_row_per_user

MAX_SEGMENTS = 200


def user_labels(split: CodedSplit, configuration: Configuration, date: dt.date) -> UserLabels:
    """Return the users' activity and, unless segments are off, their attributes."""
    by_activity = UserLabels.by_activity(split)
    if not configuration.segments.enabled:
        return by_activity
    by_attribute = attribute_labels(split.user_keys.ids, split.users["is_scored"], configuration, date)
    return UserLabels(by_activity.rows.hstack(by_attribute.rows.drop("user_id")), by_attribute.counts)


def attribute_labels(
    users: Vocabulary, is_scored: pl.Series, configuration: Configuration, date: dt.date
) -> UserLabels:
    """Return a column per attribute of the file, for these users."""
    labels = users.ids.to_frame("user_id")
    settings = configuration.segments
    if not settings.attributes:
        return UserLabels(labels)
    with open_dated(configuration, settings.attributes, "attributes", settings, date) as table:
        rows = table.rows.collect()
        # A separator at the end of each line makes an empty column.
        rows = rows.select(
            column for column in rows if column.name == "user" or column.count() or settings.by
        )
        columns = _chosen_columns(rows, settings.by, table.name)
        attributes = one_row_per_user(table, rows[["user", *columns]])
    check_shared("user", attributes["user"], table.name, users, "the window")
    rows_by_user = np.full(len(users) + 1, UNKNOWN)  # UNKNOWN, as an index, picks the entry added at the end.
    rows_by_user[users.encode(attributes["user"])] = np.arange(len(attributes))
    row = pl.Series(rows_by_user[:-1]).replace(UNKNOWN, None)
    counts = {
        **table.counts,
        "users_without_attributes": row.filter(is_scored).null_count(),
        "attribute_columns_skipped": 0 if settings.by else rows.width - 1 - len(columns),
    }

    def labels_of(name: str) -> pl.Series:
        return commonest(one_spelling(attributes[name]).gather(row), MAX_SEGMENTS)

    for name, column in zip(columns, in_parallel(labels_of, columns), strict=True):
        taken = [ACTIVITY, POPULARITY, FAMILIARITY, *labels.columns]
        labels = labels.hstack([column.alias(_dimension(name, taken))])
    return UserLabels(labels, counts)


def _chosen_columns(rows: pl.DataFrame, by: tuple[str, ...] | None, file: str) -> list[str]:
    present = {name.strip().lower(): name for name in rows.columns if name != "user"}
    for name in by or ():
        if name.strip().lower() not in present:
            raise InputError(
                f"{file} has no column '{name}' to segment by. {suggestion(name, present.values())}"
            )
    if by:
        return list(dict.fromkeys(present[name.strip().lower()] for name in by))
    # A column such as a name or an address would make segments of one, and put people in the report.
    most = min(MAX_SEGMENTS, max(2, len(rows) // 2))
    return [name for name in present.values() if rows[name].drop_nulls().n_unique() <= most]


def _dimension(attribute: str, taken: list[str]) -> str:
    """Return a name for the attribute that no other kind of segment has."""
    name = attribute.strip().lower().replace("=", "_")
    while name in taken or name.startswith(ITEM_ATTRIBUTE):
        name = f"user_{name}"
    return name
