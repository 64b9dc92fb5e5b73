"""Refuse rows with two columns of items, such as the one that was recommended and the one that was wanted."""

import polars as pl

from eval_core.common.clean_ids import can_be_ids, clean_ids
from eval_core.common.ids import common_type
from eval_core.common.spelling import normalised_name
from eval_core.readers.column_names import names_an_item, two_columns, usual_names
from eval_core.readers.tables.draft import Draft, unused


def refuse_other_item(draft: Draft) -> None:
    """Raise if an unused column is named as some kind of item, and could hold the items that are meant."""
    if "item" in draft.declared:
        return
    item_name = draft.names["item"]
    for name in draft.unused_names:
        # A usual name has been weighed against the item's already, and a seed is a list's context.
        is_settled = normalised_name(name) in usual_names("single item", "seed")
        if names_an_item(name) and not is_settled and _could_be_the_item(draft, unused(name)):
            raise two_columns(draft.raw.name, "item", item_name, name)


def _could_be_the_item(draft: Draft, column: str) -> bool:
    if not can_be_ids(draft.dtype(column)) or not draft.keys:
        return False
    rankings = draft.first_rankings
    items, others = common_type(rankings["item"], clean_ids(rankings[column]))
    if (items == others).all():
        return False
    ranking_count = rankings.n_unique(draft.keys)
    item_varies = rankings.n_unique([*draft.keys, "item"]) > ranking_count
    other_varies = rankings.n_unique([*draft.keys, column]) > ranking_count
    if item_varies != other_varies:
        return other_varies  # the column that is the same throughout each ranking is its context
    item_count = items.n_unique()
    if item_count < len(items) and rankings.n_unique(["item", column]) == item_count:
        return False  # it describes the item, as its parent or its index in a model does
    other_items = others.drop_nulls().unique().cast(draft.dtype("item"), strict=False)
    return draft.has_row(pl.col("item").is_in(other_items.implode()))
