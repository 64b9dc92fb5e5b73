"""What batches leave behind, in a form that adds up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints
from eval_core.errors import InputError
from eval_core.ranking.patterns import ListPattern
from eval_core.stats.exposure import RewardTotals
from eval_core.stats.intervals import merge

# So many parts are held before they are merged, or fewer if they have so many rows.
_MOST_PARTS, _MOST_ROWS = 8, 300_000


def by_item(item: Ints, **columns: Floats | None) -> pl.DataFrame:
    """Return each item's sum of each column, or its number of rows for None."""
    present = np.flatnonzero(np.bincount(item))
    return pl.DataFrame(
        {"item": present}
        | {name: np.bincount(item, own)[present].astype(float) for name, own in columns.items()}
    )


@dataclass
class Totals:
    tallies: dict[str, pl.DataFrame] = field(default_factory=dict)  # rows of moments
    items: dict[tuple[str, str, int], pl.DataFrame] = field(
        default_factory=dict
    )  # sums by item, by kind, model and k
    samples: dict[str, list[pl.DataFrame]] = field(default_factory=dict)
    counts: dict[str | None, Counter[str]] = field(default_factory=dict)  # by model
    patterns: dict[str, ListPattern] = field(default_factory=dict)
    rewards: RewardTotals | None = None
    refusals: dict[str, InputError] = field(default_factory=dict)

    @classmethod
    def merged(cls, parts: Iterable["Totals"]) -> "Totals":
        """Add up any number of parts, holding only a few at a time."""
        held: list[Totals] = []
        for part in parts:
            held.append(part)
            rows = sum(len(tally) for own in held for tally in own.tallies.values())
            if len(held) == _MOST_PARTS or rows > _MOST_ROWS:
                held = [cls._sum(held)]
        return cls._sum(held)

    @classmethod
    def _sum(cls, parts: Sequence["Totals"]) -> "Totals":
        if len(parts) == 1:
            return parts[0]

        def gathered(name: str) -> dict[Any, list[Any]]:
            lists = defaultdict(list)
            for part in parts:
                for key, own in getattr(part, name).items():
                    lists[key].append(own)
            return lists

        counts: dict[str | None, Counter[str]] = defaultdict(Counter)
        for model, own in gathered("counts").items():
            for part_counts in own:
                counts[model].update(part_counts)
        rewards = [part.rewards for part in parts if part.rewards]
        return cls(
            {name: merge(own) for name, own in gathered("tallies").items()},
            {key: pl.concat(own).group_by("item").sum() for key, own in gathered("items").items()},
            {name: reduce(add, own) for name, own in gathered("samples").items()},
            dict(counts),
            {name: reduce(add, own) for name, own in gathered("patterns").items()},
            reduce(add, rewards) if rewards else None,
            {name: own[0] for name, own in gathered("refusals").items()},
        )
