"""The top k of a sample of users, in which overlaps are measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from eval_core.common.arrays import ranges, runs
from eval_core.common.ids import UNKNOWN
from eval_core.engine.scoring.collectors.collector import Collector
from eval_core.engine.scoring.part import ScoredPart
from eval_core.engine.scoring.plan import Plan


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
