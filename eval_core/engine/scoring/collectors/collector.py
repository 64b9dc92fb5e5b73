"""What every collector does."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Self, TypeVar

import polars as pl

from eval_core.engine.scoring.part import ScoredPart
from eval_core.engine.scoring.plan import Plan
from eval_core.stats.intervals import merge

Key = TypeVar("Key")
Value = TypeVar("Value")


class Collector(ABC):
    """The sums from which a table is made. They merge exactly, however users were cut into batches."""

    @staticmethod
    def applies(plan: Plan) -> bool:
        return True

    @classmethod
    @abstractmethod
    def of(cls, part: ScoredPart) -> Self:
        """Return the sums of one part, and hand any rows per user to `part.keep`."""

    @classmethod
    @abstractmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """Return the sums of all these parts."""

    @property
    def rows(self) -> int:
        """How many rows the collector holds that merging would free."""
        return 0


def gathered(parts: Iterable[Mapping[Key, Value]]) -> dict[Key, list[Value]]:
    """Return, for each key, its values in all the parts."""
    values = defaultdict(list)
    for part in parts:
        for key, value in part.items():
            values[key].append(value)
    return values


def merged_tallies(tallies: Iterable[pl.DataFrame | None]) -> pl.DataFrame | None:
    present = [tally for tally in tallies if tally is not None]
    return merge(present) if present else None
