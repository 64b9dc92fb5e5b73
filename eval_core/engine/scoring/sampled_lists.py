"""The lists of a sample of users, in which leaks are looked for and overlaps are measured."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import polars as pl

from eval_core.common.arrays import ranges, runs
from eval_core.common.hashes import hash_ids
from eval_core.common.ids import UNKNOWN
from eval_core.engine.models import Model
from eval_core.engine.scoring.plan import Plan
from eval_core.engine.scoring.totals import by_item
from eval_core.engine.split import CodedSplit
from eval_core.metrics.overlap import overlap
from eval_core.ranking.batch import Batch
from eval_core.ranking.candidates import SHOWN
from eval_core.ranking.placements import Placements, Ranker, Top

# Users are chosen by a hash of their id, for about so many requests, or so many rows of all models together.
SAMPLE_REQUESTS, _SAMPLE_ROWS = 20_000, 1_200_000
_LEAK_DEPTH = 100
_OVERLAPS = pl.Schema(
    {"model": pl.String, "versus": pl.String, "shared": pl.Float64, "rbo": pl.Float64, "lists": pl.Int64}
)


class SampledLists:
    """Collects one batch's share of the tables `tops`, `hits` and `listed`."""

    def __init__(self, split: CodedSplit, batch: Batch, plan: Plan, models: int) -> None:
        self._plan = plan
        self.tables: dict[str, list[pl.DataFrame]] = defaultdict(list)
        is_sampled = batch.is_scored & (plan.finds_leaks or plan.describes_top)
        requests = split.counts.get("requests", split.counts["users"])
        rows = models * max(split.counts["relevant_pairs"], requests * plan.top_k * plan.describes_top)
        share = min(SAMPLE_REQUESTS / requests, _SAMPLE_ROWS / rows)
        if share < 1 and is_sampled.any():
            is_sampled &= hash_ids(batch.user_ids) < int(share * 2**64)
        self._is_whole, self._is_empty = bool(is_sampled.all()), not is_sampled.any()
        self._batch = (
            batch if self._is_whole or self._is_empty else batch.of_requests(np.flatnonzero(is_sampled))
        )

    def top_needed(self, model: Model) -> int:
        """Return how deep a top of the whole batch spares the model a second ranking."""
        return self._depth(model) if self._is_whole else 0

    def add(self, name: str, model: Model, ranker: Ranker, whole: Placements) -> None:
        if self._is_empty or not (depth := self._depth(model)):
            return
        placements = whole if self._is_whole else ranker.place(self._batch, depth, depth)
        assert placements.top
        if self._plan.describes_top:
            self._add_top(name, placements.top.first(self._plan.top_k))
        if self._may_leak(model):
            self._add_hits(name, placements.top.first(_LEAK_DEPTH), placements)

    def _add_top(self, name: str, top: Top) -> None:
        position = np.maximum(top.above, ranges(0, runs(top.request)[1])) + 1
        item_id = self._batch.catalogue.items.ids.gather(pl.Series(top.item).replace(UNKNOWN, None))
        rows = self._batch.keys()[top.request].with_columns(
            model=pl.lit(name), item_id=item_id, position=position
        )
        self.tables["tops"].append(rows.filter(position <= self._plan.top_k))

    def _add_hits(self, name: str, top: Top, placements: Placements) -> None:
        batch, model = self._batch, pl.lit(name).alias("model")
        assert batch.history_items is not None
        assert batch.idle is not None
        request, is_counted = batch.relevant.request, (batch.history_items > 0) & placements.served_itself
        top = top[is_counted[top.request] & (top.item != UNKNOWN)]
        all_lists = pl.DataFrame({"item": [UNKNOWN], "lists": [float(is_counted.sum())]})
        self.tables["listed"].append(by_item(top.item, lists=None).vstack(all_lists).with_columns(model))

        hits = np.zeros(len(request))
        hits[batch.relevant.find(top.request, top.item)[1]] = 1
        pairs = {"user_id": batch.user_ids.gather(request), "item": batch.relevant.item.astype(np.int64)}
        rows = pl.DataFrame(pairs | {"day": batch.day, "idle": batch.idle[request], "hits": hits})
        # Repeats are hit anyway, and would drown the step that a leak makes.
        is_new = True if batch.is_repeat is None else ~batch.is_repeat
        self.tables["hits"].append(rows.filter(is_counted[request] & is_new).with_columns(model))

    def _may_leak(self, model: Model) -> bool:
        # A function that may stop early is not made to score every pair, unless its lists are needed anyway.
        stops_early = model.kind == "function" and not self._plan.top_depth
        return self._plan.finds_leaks and model.kind != "baseline" and not stops_early

    def _depth(self, model: Model) -> int:
        if not model.has_top or model.candidates not in (None, SHOWN):
            return 0
        return _LEAK_DEPTH if self._may_leak(model) else self._plan.top_k * self._plan.describes_top


def hits_by_day(pairs: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """Return, by model, user and day: their relevant `pairs`, the `hits`, and those `expected` of others' lists."""
    each = (
        _hits_by_day(pairs.filter(model=name), listed.filter(model=name))
        for name in listed["model"].unique(maintain_order=True)
    )
    return pl.concat(each)


def _hits_by_day(pairs: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    listed = listed.group_by("item").agg(pl.col("lists").sum())
    others = max(listed.filter(item=UNKNOWN)["lists"].item() - 1, 1)
    expected = (pl.col("lists").fill_null(0) - pl.col("hits")) / others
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


def lists_by_model(tops: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return sampled lists as `overlap` takes them. The hashes are only good within one process."""
    key = pl.struct(own for own in ("user_id", "request_id") if own in tops.columns).hash()
    item = pl.when(pl.col("item_id").is_not_null()).then(pl.col("item_id").hash())
    return {
        str(model): own
        for (model,), own in tops.select("model", "position", key=key, item=item).group_by(
            "model", maintain_order=True
        )
    }


def overlap_rows(pairs: Mapping[tuple[str, str], tuple[pl.DataFrame, pl.DataFrame]]) -> pl.DataFrame:
    """Return the mean overlap of each pair of models that have lists for some of the same requests."""
    each = {names: overlap(*lists) for names, lists in pairs.items()}
    rows = [
        (*names, own["shared"].mean(), own["rbo"].mean(), len(own)) for names, own in each.items() if len(own)
    ]
    return pl.DataFrame(rows, _OVERLAPS, orient="row")
