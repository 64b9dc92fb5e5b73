"""The hits of a sample of users on each day of the window, in which leaks are looked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from eval_core.common.ids import UNKNOWN
from eval_core.engine.scoring.collectors.by_item import sums_by_item
from eval_core.engine.scoring.collectors.collector import Collector
from eval_core.engine.scoring.part import ScoredPart
from eval_core.engine.scoring.plan import Plan
from eval_core.engine.scoring.user_sample import LEAK_DEPTH
from eval_core.ranking.batch import Batch
from eval_core.ranking.placements import Placements


@dataclass(frozen=True)
class Hits(Collector):
    pairs: list[pl.DataFrame]  # a row per model and relevant pair, with whether it was hit
    listed: list[pl.DataFrame]  # by model and item, how many lists hold it; under UNKNOWN, all lists

    @staticmethod
    def applies(plan: Plan) -> bool:
        return plan.finds_leaks

    @classmethod
    def of(cls, part: ScoredPart) -> Self:
        hits = cls([], [])
        for model, placements in part.sample.placements.items():
            if part.sample.is_searched_for_leaks(part.scoring.models[model]):
                pairs, listed = _hits_of(part.sample.batch, placements)
                hits.pairs.append(pairs.with_columns(model=pl.lit(model)))
                hits.listed.append(listed.with_columns(model=pl.lit(model)))
        return hits

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        pairs = [frame for part in parts for frame in part.pairs]
        return cls(pairs, [frame for part in parts for frame in part.listed])

    def table(self) -> pl.DataFrame | None:
        """Return, by model, user and day: their relevant `pairs`, the `hits`, and those `expected` of others' lists."""
        if not self.pairs:
            return None
        pairs = pl.concat(self.pairs)
        listed = pl.concat(self.listed)
        models = listed["model"].unique(maintain_order=True)
        return pl.concat(_by_day(pairs.filter(model=model), listed.filter(model=model)) for model in models)


def _hits_of(batch: Batch, placements: Placements) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return one model's rows of `pairs` and `listed`, for the users with a history whom it served."""
    assert placements.top
    assert batch.history_items is not None
    assert batch.idle is not None
    is_counted = (batch.history_items > 0) & placements.served_itself
    top = placements.top.first(LEAK_DEPTH)
    top = top[is_counted[top.request] & (top.item != UNKNOWN)]
    all_lists = pl.DataFrame({"item": [UNKNOWN], "lists": [float(is_counted.sum())]})
    listed = sums_by_item(top.item, lists=None).vstack(all_lists)

    request = batch.relevant.request
    hits = np.zeros(len(request))
    _, hit_pairs = batch.relevant.find(top.request, top.item)
    hits[hit_pairs] = 1
    pairs = pl.DataFrame(
        {
            "user_id": batch.user_ids.gather(request),
            "item": batch.relevant.item.astype(np.int64),
            "day": batch.day,
            "idle": batch.idle[request],
            "hits": hits,
        }
    )
    # Repeats are hit anyway, and would drown the step that a leak makes.
    is_new = True if batch.is_repeat is None else ~batch.is_repeat
    return pairs.filter(is_counted[request] & is_new), listed


def _by_day(pairs: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    listed = listed.group_by("item").agg(pl.col("lists").sum())
    other_lists = max(listed.filter(item=UNKNOWN)["lists"].item() - 1, 1)
    expected = (pl.col("lists").fill_null(0) - pl.col("hits")) / other_lists
    return (
        pairs.join(listed, "item", "left", maintain_order="left")
        .with_columns(expected=expected)
        .group_by("model", "user_id", pl.col("day").cast(pl.Int64), maintain_order=True)
        .agg(
            pl.col("hits").sum(),
            pl.col("idle").first(),
            pl.len().cast(pl.Int64).alias("pairs"),
            pl.col("expected").sum(),
        )
    )
