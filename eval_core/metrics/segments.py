"""Segments: groups of users, and groups of relevant items."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools
from eval_core.common.parallel import in_parallel
from eval_core.ranking.batch import Batch, Catalogue

ALL = "all"
ACTIVITY, POPULARITY, FAMILIARITY = "activity", "popularity", "familiarity"
REPEAT, NEW = f"{FAMILIARITY}=repeat", f"{FAMILIARITY}=new"
ITEM_SEGMENTS = (*(f"{POPULARITY}={name}" for name in ("head", "tail", "new")), REPEAT, NEW)
ITEM_ATTRIBUTE = "item."  # starts the name of a segment by an item attribute
NONE, OTHER = "(none)", "(other)"
# The values of fewer users could single one out, so no smaller segment is published.
LEAST_USERS = 5
MOST_ITEM_SEGMENTS = 20
_LEAST_HISTORY = {"heavy": 20, "medium": 5, "light": 1}
_HEAD_SHARE = 0.2


def is_item_segment(segment: str) -> bool:
    """Tell a group of relevant items from a group of users."""
    return segment in ITEM_SEGMENTS or segment.startswith(ITEM_ATTRIBUTE)


def activity(history_items: pl.Expr) -> pl.Expr:
    """Cold, light, medium and heavy users have 0, 1–4, 5–19 and 20 or more items of history."""
    levels = (pl.when(history_items >= least).then(pl.lit(name)) for name, least in _LEAST_HISTORY.items())
    return pl.coalesce(*levels, pl.lit("cold")).alias(ACTIVITY)


def commonest(values: pl.Series, most: int) -> pl.Series:
    """Return the values as labels. The `most` commonest keep their names, and the rest become `(other)`."""
    labels = values.cast(pl.String).alias("label").str.strip_chars().replace("", None).fill_null(NONE)
    counts = labels.value_counts()
    named = counts.sort("count", "label", descending=[True, False])["label"][:most]
    return pl.select(pl.when(labels.is_in(named.implode())).then(labels).otherwise(pl.lit(OTHER))).to_series()


def item_groups(catalogue: Catalogue, attribute: str, most: int) -> pl.DataFrame:
    """Return a row per `item` and `segment`. An item with a list of values is in each of their segments."""
    rows = catalogue.attribute(attribute).alias("value").to_frame().with_row_index("item")
    if rows["value"].dtype.is_nested():
        rows = rows.select("item").join(rows.explode("value"), "item", "left", maintain_order="left")
    return rows.select(
        "item", segment=f"{ITEM_ATTRIBUTE}{attribute}=" + commonest(rows["value"], most)
    ).unique()


class ItemSegments:
    """Groups items by popularity and by the given attributes."""

    def __init__(self, catalogue: Catalogue, attributes: Sequence[str]) -> None:
        self._members = {}
        if catalogue.has_history is not None:
            # The head is the catalogue's top 20% by popularity, with its ties.
            scores = np.sort(catalogue.popularity[: catalogue.size])[::-1]
            is_head = catalogue.popularity >= max(1, scores[int(np.ceil(_HEAD_SHARE * len(scores))) - 1])
            groups = is_head, ~is_head & catalogue.has_history, ~is_head & ~catalogue.has_history
            self._members = dict(zip(ITEM_SEGMENTS, groups, strict=False))
        for attribute in attributes:
            for (segment,), group in item_groups(catalogue, attribute, MOST_ITEM_SEGMENTS).group_by(
                "segment"
            ):
                self._members[segment] = (
                    np.bincount(group["item"].to_numpy(), minlength=len(catalogue.items)) > 0
                )

    def members(self, batch: Batch) -> Iterator[tuple[str, Bools]]:
        """Yield each segment that the batch has, with whether each relevant pair is in it."""
        masks = {segment: is_member.take(batch.relevant.item) for segment, is_member in self._members.items()}
        if batch.is_repeat is not None:
            masks |= {REPEAT: batch.is_repeat, NEW: ~batch.is_repeat}
        return ((segment, mask) for segment, mask in masks.items() if mask.any())


def without_small_segments(labels: pl.DataFrame, is_scored: pl.Series) -> pl.DataFrame:
    """Merge each column's segments of too few scored users into one."""

    def merged(column: pl.Series) -> pl.Series:
        sizes = column.filter(is_scored).alias("label").value_counts()
        named = sizes.filter(pl.col("count") >= LEAST_USERS, pl.col("label") != OTHER)["label"].sort()
        return column.cast(pl.Enum([*named, OTHER]), strict=False).fill_null(OTHER)

    return pl.DataFrame(list(in_parallel(merged, labels.get_columns())))
