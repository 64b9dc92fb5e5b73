"""A request that was served: the model reorders the items that it showed."""

from dataclasses import replace

import numpy as np
import polars as pl

from eval_core.common.ids import Vocabulary
from eval_core.tasks.causes import Cause
from eval_core.tasks.shard import Cut, Graded, Shard, Task
from eval_core.tasks.user import cut_given


def cut_slates(shard: Shard) -> Cut:
    """Make a request of each slate of the impressions. An item's grade is its reward."""
    rows = shard.impressions
    assert rows is not None
    rows = rows.with_columns(code=Vocabulary(shard.user_ids).encode(rows["user"]))
    if "request" not in rows.columns:
        rows = rows.with_columns(request=pl.format("{}@{}", "user", pl.col("time").dt.to_string("%FT%T%.f")))
    has_time = "time" in rows.columns
    started = [pl.col("time").min().dt.epoch("us")] if has_time else []
    slates = rows.group_by("code", "request").agg(started).sort("code", "request").with_row_index("unit")
    rows = rows.join(slates["code", "request", "unit"], ["code", "request"])
    graded = Graded(
        user=rows["code"].to_numpy(),
        item=shard.catalogue.items.encode(rows["item"]),
        grade=rows["reward"].cast(pl.Float64).to_numpy(),
        unit=rows["unit"].to_numpy().astype(np.int32),
        position=rows["position"].cast(pl.Int32).to_numpy(),
    )
    given = replace(shard, graded=graded, request_ids=slates["request"], impressions=None)
    cut = cut_given(given, slates["time"].to_numpy() if has_time else None)
    return replace(cut, counts=cut.counts | {"impressions": len(rows), "window_pairs": len(rows)})


_NO_REWARD = Cause(
    name="slates without a reward",
    count="pairs_not_relevant",
    remedy="Check that [impressions] has rewards in the window.",
)

RERANK = Task(
    name="rerank",
    cut=cut_slates,
    unit="slate",
    baselines=("logged", "popular"),
    further_baselines=("repeat",),
    keys=("request", "user"),
    forms="scores by request or by user, factors or a function",
    causes=(_NO_REWARD,),
    small_share=0.01,  # It is usual that few users click.
)
