"""The top k of a sample of users, and how much two such lists overlap: `list_overlaps`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import polars as pl

from eval_core.common.arrays import ranges, runs
from eval_core.common.ids import UNKNOWN
from eval_core.engine.scoring.collectors.collector import Collector
from eval_core.engine.scoring.part import ScoredPart
from eval_core.engine.scoring.plan import Plan
from eval_core.metrics.overlap import overlap

_OVERLAPS = pl.Schema(
    {"model": pl.String, "versus": pl.String, "shared": pl.Float64, "rbo": pl.Float64, "lists": pl.Int64}
)


@dataclass(frozen=True)
class Tops(Collector):
    frames: list[pl.DataFrame]

    @staticmethod
    def applies(plan: Plan) -> bool:
        return plan.describes_top

    @classmethod
    def of(cls, part: ScoredPart) -> Self:
        batch = part.sample.batch
        frames = []
        for model, placements in part.sample.placements.items():
            assert placements.top
            top = placements.top.first(part.plan.top_k)
            _, lengths = runs(top.request)
            position = np.maximum(top.above, ranges(0, lengths)) + 1
            item_id = batch.catalogue.items.ids.gather(pl.Series(top.item).replace(UNKNOWN, None))
            rows = batch.keys()[top.request].with_columns(
                model=pl.lit(model), item_id=item_id, position=position
            )
            frames.append(rows.filter(position <= part.plan.top_k))
        return cls(frames)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        return cls([frame for part in parts for frame in part.frames])

    def table(self) -> pl.DataFrame | None:
        return pl.concat(self.frames) if self.frames else None


def overlaps_between(tops: pl.DataFrame | None) -> pl.DataFrame:
    """Return the mean overlap of each pair of models."""
    lists = {} if tops is None else _lists_by_model(tops)
    return _overlap_rows(
        {(model, versus): (lists[model], lists[versus]) for model, versus in combinations(lists, 2)}
    )


def overlaps_since(earlier_tops: pl.DataFrame, tops: pl.DataFrame) -> pl.DataFrame:
    """Return the mean overlap of each model's lists with its earlier ones."""
    before = _lists_by_model(earlier_tops)
    now = _lists_by_model(tops)
    return _overlap_rows({(model, model): (now[model], before[model]) for model in now if model in before})


def _lists_by_model(tops: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return sampled lists as `overlap` takes them. The hashes are only good within one process."""
    key = pl.struct(name for name in ("user_id", "request_id") if name in tops.columns).hash()
    item = pl.when(pl.col("item_id").is_not_null()).then(pl.col("item_id").hash())
    hashed = tops.select("model", "position", key=key, item=item)
    return {str(model): rows for (model,), rows in hashed.group_by("model", maintain_order=True)}


def _overlap_rows(pairs: Mapping[tuple[str, str], tuple[pl.DataFrame, pl.DataFrame]]) -> pl.DataFrame:
    """Return a row for each pair that has lists for some of the same requests."""
    rows = []
    for (model, versus), lists in pairs.items():
        by_request = overlap(*lists)
        if len(by_request):
            rows.append(
                (model, versus, by_request["shared"].mean(), by_request["rbo"].mean(), len(by_request))
            )
    return pl.DataFrame(rows, _OVERLAPS, orient="row")
