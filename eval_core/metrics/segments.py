"""Segments: groups of users, and groups of relevant items."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Ints, runs
from eval_core.metrics.grader import Grader, Values
from eval_core.metrics.names import Metric
from eval_core.ranking.batch import Batch, Catalogue, Pairs
from eval_core.ranking.placements import Placements

ALL = "all"
ACTIVITY, POPULARITY = "activity", "popularity"
ITEM_SEGMENTS = tuple(f"{POPULARITY}={name}" for name in ("head", "tail", "new"))
_LEAST_HISTORY = {"heavy": 20, "medium": 5, "light": 1}
_HEAD_SHARE = 0.2


def activity(history_items: pl.Expr) -> pl.Expr:
    """Cold, light, medium and heavy users have 0, 1–4, 5–19 and 20 or more items of history."""
    levels = (pl.when(history_items >= least).then(pl.lit(name)) for name, least in _LEAST_HISTORY.items())
    return pl.coalesce(*levels, pl.lit("cold")).alias(ACTIVITY)


@dataclass(frozen=True)
class UserSegments:
    """The members of each segment, end to end. A user is in one segment of every dimension."""

    names: list[str]
    sizes: Ints
    members: Ints

    @classmethod
    def of(cls, labels: pl.DataFrame) -> Self:
        """From a row per user and a column per dimension."""
        columns = [f"{column.name}=" + column for column in labels.iter_columns()]
        segment = pl.concat(columns).alias("segment")
        groups = segment.to_frame().with_row_index().group_by("segment").agg("index")
        members = groups["index"].explode().to_numpy().astype(np.int64) % len(labels)
        return cls(
            groups["segment"].to_list(), groups["index"].list.len().to_numpy().astype(np.int64), members
        )


def item_segments(catalogue: Catalogue, has_history: Bools) -> Ints:
    """Each code's place in ITEM_SEGMENTS. The head is the catalogue's top 20% by popularity, with its ties."""
    scores = np.sort(catalogue.popularity[: catalogue.size])[::-1]
    least_in_head = max(1, scores[int(np.ceil(_HEAD_SHARE * len(scores))) - 1])
    return np.select([catalogue.popularity >= least_in_head, has_history], [0, 1], 2)


class ItemSegment:
    """Grades rankings as if only this segment's items were relevant, for the users who have one."""

    def __init__(self, batch: Batch, rows: Ints, metrics: Sequence[Metric]) -> None:
        user = batch.relevant.request[rows]
        first, counts = runs(user)
        self.users, self._rows = user[first], rows
        renumbered = np.repeat(np.arange(len(first), dtype=np.int32), counts)
        self._grader = Grader(
            Pairs(renumbered, batch.relevant.item[rows], len(first)), batch.grade[rows], metrics
        )

    def values(self, placements: Placements) -> Values:
        return self._grader.full(placements.above[self._rows], placements.tied[self._rows])


def split_by_item(batch: Batch, segment_of_item: Ints, metrics: Sequence[Metric]) -> dict[str, ItemSegment]:
    segment = segment_of_item[batch.relevant.item]
    rows = {name: np.flatnonzero(segment == number) for number, name in enumerate(ITEM_SEGMENTS)}
    return {name: ItemSegment(batch, own, metrics) for name, own in rows.items() if len(own)}
