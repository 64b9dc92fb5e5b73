"""A request that was served: the model reorders the items that it showed."""

from dataclasses import replace

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats
from eval_core.common.ids import Vocabulary
from eval_core.ranking.batch import Batch, Catalogue, Scores
from eval_core.ranking.candidates import SHOWN_ITEMS
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Placements, Ranker
from eval_core.tasks.baselines import Baseline
from eval_core.tasks.causes import Cause
from eval_core.tasks.shard import Cut, Graded, Rules, Shard
from eval_core.tasks.task import Task
from eval_core.tasks.user import cut_shown

_NO_REWARD = Cause(
    name="requests without a reward",
    count="pairs_not_relevant",
    remedy="Check that [impressions] has rewards in the window.",
)


class Rerank(Task):
    name = "rerank"
    title = "The order of the items shown"
    forms = "scores by request or by user, factors or a function"
    causes = (_NO_REWARD,)
    small_share = 0.01  # It is usual that few users click.
    graded_from = "impression"
    follows_seen = False
    keys = ("request", "user")
    candidates = SHOWN_ITEMS

    def default_baselines(self, *, repeats_count: bool) -> tuple[str, ...]:
        return ("logged", "popular")

    def reads_window(self, rules: Rules) -> bool:
        return rules.context > 0

    def cut(self, shard: Shard) -> Cut:
        """Make a request of each slate of the impressions. An item's grade is its reward."""
        rows = shard.impressions
        assert rows is not None
        rows = rows.with_columns(code=Vocabulary(shard.user_ids).encode(rows["user"]))
        if "request" not in rows.columns:
            moment = pl.col("time").dt.to_string("%FT%T%.f")
            rows = rows.with_columns(request=pl.format("{}@{}", "user", moment))
        has_time = "time" in rows.columns
        started = [pl.col("time").min().dt.epoch("us")] if has_time else []
        slates = rows.group_by("code", "request").agg(started).sort("code", "request").with_row_index("slate")
        rows = rows.join(slates["code", "request", "slate"], ["code", "request"])
        graded = Graded(
            user=rows["code"].to_numpy(),
            item=shard.catalogue.items.encode(rows["item"]),
            grade=rows["reward"].cast(pl.Float64).to_numpy(),
            occasion=rows["slate"].to_numpy().astype(np.int32),
            position=rows["position"].cast(pl.Int32).to_numpy(),
        )
        given = replace(shard, graded=graded.merged(), request_ids=slates["request"], impressions=None)
        cut = cut_shown(given, slates["time"].to_numpy() if has_time else None)
        counts = {
            "impressions": len(rows),
            "window_pairs": len(rows),
            "relevance_rows_merged": len(rows) - len(given.graded),
        }
        return replace(cut, counts=cut.counts | counts)


class Logged(Baseline):
    name = "logged"
    description = "the order that was served"
    task = Rerank

    def ranker(self, catalogue: Catalogue, counted: Scores | None) -> Ranker:
        return _ServedOrder()


class _ServedOrder:
    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        raise NotImplementedError(
            "The baseline `logged` orders the shown items, and cannot rank a catalogue."
        )

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        assert batch.shown
        assert pairs is batch.shown.pairs
        return batch.shown.score
