"""Every item that needs a code, with its attributes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools
from eval_core.common.ids import UNKNOWN, Vocabulary, common_type
from eval_core.common.spelling import mapped_column
from eval_core.errors import InputError, suggestion
from eval_core.ranking.batch import Catalogue
from eval_core.readers.id_overlap import check_shared

_GIVE_ITEMS = (
    "Give a table of items: [items] in the configuration, `items=` in Python, or --items on the command line."
)


def catalogue_of(inside: Sequence[pl.Series], outside: Sequence[pl.Series] = ()) -> Catalogue:
    """Code the distinct ids of each column, those `inside` the catalogue first. Popularity is still 0."""
    listed = _union(inside)
    items = _union([listed, *outside])
    return Catalogue(Vocabulary(items), len(listed), np.zeros(len(items), dtype=np.int64))


def with_exclusions(catalogue: Catalogue, known: Sequence[pl.Series]) -> Catalogue:
    """Mark the `known` ids that lie outside the catalogue as excluded. Each must have a code."""
    is_excluded = np.zeros(len(catalogue.items), dtype=bool)
    for ids in known:
        is_excluded[catalogue.items.encode(ids)] = True
    is_excluded[: catalogue.size] = False
    return replace(catalogue, is_excluded=is_excluded) if is_excluded.any() else catalogue


def with_attributes(catalogue: Catalogue, rows: pl.DataFrame, name: str, known_name: str) -> Catalogue:
    """Add titles and attributes from a row per `item`. Items that had no code get one, outside the catalogue."""
    check_shared("item", rows["item"], name, catalogue.items, known_name)
    wider = extended(catalogue, rows["item"], inside=False)
    row = pl.Series(Vocabulary(rows["item"]).encode(wider.items.ids)).replace(UNKNOWN, None)
    columns = {
        column.strip().lower().replace(" ", "_"): pl.col(column).gather(row)
        for column in rows.columns
        if column != "item"
    }
    return replace(wider, attributes=rows.select(**columns))


def extended(catalogue: Catalogue, ids: pl.Series, *, inside: bool) -> Catalogue:
    """Return the catalogue with further items, inside it or outside.

    Items outside the catalogue may get other codes. So `inside` needs a split in which no such item is relevant or
    seen.
    """
    known = catalogue.items.ids
    size = catalogue.size
    listed = _union([known[:size], ids]) if inside else known[:size]
    items = _union([listed, known[size:], ids])
    old = catalogue.items.encode(items)  # UNKNOWN, as an index, picks the entry added at the end
    attributes = catalogue.attributes

    def recoded(flags: Bools | None) -> Bools | None:
        return None if flags is None else np.append(flags, False)[old]

    return replace(
        catalogue,
        items=Vocabulary(items),
        size=len(listed),
        popularity=np.append(catalogue.popularity, 0)[old],
        has_history=recoded(catalogue.has_history),
        is_excluded=recoded(catalogue.is_excluded),
        attributes=attributes.vstack(attributes.clear(1))[old] if attributes.width else attributes,
    )


def check_attributes(catalogue: Catalogue, wanted: Iterable[str], reader: str) -> None:
    """Raise unless the items have every attribute that `reader`, such as a metric, reads."""
    known = catalogue.attributes.columns
    for name in wanted:
        if mapped_column(known, name) is None:
            remedy = suggestion(name, known) if known else _GIVE_ITEMS
            raise InputError(
                f"{reader} needs the item attribute '{name}', which the items do not have. {remedy}"
            )


def _union(ids: Sequence[pl.Series]) -> pl.Series:
    return ids[0] if len(ids) == 1 else pl.concat(common_type(*ids)).unique(maintain_order=True)
