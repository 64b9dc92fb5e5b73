"""Sums by item, for just the items that occur. Those of several batches add up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from eval_core.common.arrays import Floats, Indices, Ints, Numbers, sums_by
from eval_core.common.loops import loop


@dataclass(frozen=True)
class ItemSums:
    item: Ints  # distinct, in no order
    columns: dict[str, Floats]

    @classmethod
    def of(cls, item: Ints, **columns: Numbers | None) -> Self:
        """Add up each column by item. For None, count the rows."""
        distinct, index = _numbered(item.astype(np.int32, copy=False), int(item.max(initial=0)) + 1)
        sums = {
            name: sums_by(index, np.ones(len(item)) if column is None else column, len(distinct))
            for name, column in columns.items()
        }
        return cls(distinct, sums)

    @classmethod
    def added(cls, parts: Sequence[Self]) -> Self:
        columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
        return cls.of(np.concatenate([part.item for part in parts]), **columns)

    def by_code(self, column: str, codes: int) -> Floats:
        """Return a column with an entry for every code. That of UNKNOWN is left out."""
        sums = np.zeros(codes + 1)
        sums[self.item] = self.columns[column]
        return sums[:-1]


@loop
def _numbered(item_of: Ints, codes: int) -> tuple[Ints, Indices]:
    """Return the distinct items, and each row's index among them."""
    number_of = np.zeros(codes + 1, np.int32)  # from 1. UNKNOWN, as an index, is the last
    distinct = np.empty(len(item_of), np.int32)
    index = np.empty(len(item_of), np.uint32)
    found = 0
    for row in range(len(item_of)):
        item = item_of[row]
        if not number_of[item]:
            distinct[found] = item
            found += 1
            number_of[item] = found
        index[row] = number_of[item] - 1
    return distinct[:found].copy(), index  # A view would keep the whole array alive.
