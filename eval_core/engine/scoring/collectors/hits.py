"""The hits of a sample of users on each day of the window, in which leaks are looked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Ints, runs, stable_order
from eval_core.engine.scoring.collectors.collector import Collector, gathered
from eval_core.engine.scoring.part import ScoredPart
from eval_core.engine.scoring.plan import Plan
from eval_core.engine.scoring.user_sample import LEAK_DEPTH
from eval_core.ranking.batch import Batch
from eval_core.ranking.item_sums import ItemSums
from eval_core.ranking.placements import Placements


@dataclass(frozen=True)
class _ModelHits:
    """One model's hits in one part, for the users with a history whom it served."""

    days: pl.DataFrame  # by `user_id` and `day`: `idle`, and the number of relevant `pairs`
    item: Ints  # per pair, day after day
    is_hit: Bools
    listed: ItemSums  # how many `lists` hold each item
    lists: int

    @classmethod
    def of(cls, batch: Batch, placements: Placements) -> Self:
        assert placements.top
        assert batch.history_items is not None
        assert batch.idle is not None
        assert batch.day is not None
        is_counted = (batch.history_items > 0) & placements.served_itself
        top = placements.top.first(LEAK_DEPTH)
        is_hit = np.zeros(len(batch.relevant), dtype=bool)
        is_hit[batch.relevant.find(top.request, top.item)[1]] = True

        # Repeats are hit anyway, and would drown the step that a leak makes.
        is_new = True if batch.is_repeat is None else ~batch.is_repeat
        pairs = np.flatnonzero(is_counted[batch.relevant.request] & is_new)
        day = batch.day[pairs].astype(np.int64)
        order = stable_order(batch.users[batch.relevant.request[pairs]], day)
        pairs = pairs[order]
        request = batch.relevant.request[pairs]
        first, size = runs(batch.users[request], day[order])
        days = {
            "user_id": batch.user_ids.gather(request[first]),
            "day": day[order][first],
            "idle": batch.idle[request[first]],
            "pairs": size,
        }
        listed = ItemSums.of(top.item[is_counted[top.request]], lists=None)
        return cls(
            pl.DataFrame(days), batch.relevant.item[pairs], is_hit[pairs], listed, int(is_counted.sum())
        )


@dataclass(frozen=True)
class Hits(Collector):
    by_search: dict[tuple[str, str | None], list[_ModelHits]]  # by model and outcome

    @staticmethod
    def applies(plan: Plan) -> bool:
        return plan.finds_leaks

    @classmethod
    def of(cls, part: ScoredPart) -> Self:
        by_search = {
            (model, outcome): [_ModelHits.of(part.sample.batch.of_outcome(outcome), placements)]
            for model, placements in part.sample.placements.items()
            if part.sample.is_searched_for_leaks(part.scoring.models[model])
            for outcome in part.plan.outcomes
        }
        return cls(by_search)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        by_search = gathered(part.by_search for part in parts)
        return cls(
            {search: [hits for some in of_parts for hits in some] for search, of_parts in by_search.items()}
        )

    def table(self, codes: int) -> pl.DataFrame | None:
        """Return, by model, outcome, user and day: the relevant `pairs`, the `hits`, and the `expected` hits."""
        tables = [_by_day(*search, parts, codes) for search, parts in self.by_search.items()]
        return pl.concat(tables) if tables else None


def _by_day(model: str, outcome: str | None, parts: Sequence[_ModelHits], codes: int) -> pl.DataFrame:
    days = pl.concat(part.days for part in parts)
    row = np.repeat(np.arange(len(days)), days["pairs"].to_numpy())
    is_hit = np.concatenate([part.is_hit for part in parts])
    lists_by_item = ItemSums.added([part.listed for part in parts]).by_code("lists", codes)
    other_lists = max(sum(part.lists for part in parts) - 1, 1)
    expected = (lists_by_item[np.concatenate([part.item for part in parts])] - is_hit) / other_lists
    sums = {
        name: np.bincount(row, terms, len(days)).astype(float)
        for name, terms in (("hits", is_hit), ("expected", expected))
    }
    return days.with_columns(model=pl.lit(model), outcome=pl.lit(outcome, pl.String), **sums).select(
        "model", "outcome", "user_id", "day", "hits", "idle", "pairs", "expected"
    )
