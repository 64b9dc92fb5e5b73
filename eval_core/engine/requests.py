"""Requests as a model is shown them, which hold no answer, and the answers as a table."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints, ranges
from eval_core.engine.split import CodedSplit
from eval_core.ranking.batch import Batch, Contexts

CONTEXT_EVENTS = 200
_CALL_REQUESTS = 1024


class Requests:
    """All requests of a split, with their contexts stored once per user."""

    def __init__(self, split: CodedSplit) -> None:
        self._ids, self._contexts = split.catalogue.items.ids, None
        if split.task.keys == ("seed",):
            # The seeds of the window would tell which items share a basket, so every item is one.
            # That takes in the excluded ones: they are never recommended, but their pages still ask.
            excluded = split.catalogue.excluded_rows(np.arange(len(self._ids)))
            seeds = pl.concat([self._ids[: split.catalogue.size], self._ids.gather(excluded)])
            self._rows = seeds.sort().alias("seed_item_id").to_frame()
            return
        frames, contexts, stored = [], [], 0
        for batch in split:
            frames.append(self._described(batch, split.rules.cutoff))
            if own := batch.contexts:
                contexts.append((own.item, own.time, own.start + stored, own.end + stored))
                stored += len(own.item)
        self._rows = pl.concat(frames, rechunk=True)
        if contexts:
            self._contexts = Contexts(*map(np.concatenate, zip(*contexts, strict=True)))
        self._has_times = split.rules.popular_during is not None

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, requests: Ints) -> pl.DataFrame:
        """Return a copy, through which no other event can be reached."""
        rows = self._rows[requests]
        if not self._contexts:
            return rows
        own = self._contexts[requests]
        events = ranges(own.start, lengths := own.end - own.start)
        rows = rows.with_columns(context=_as_lists(self._ids.gather(own.item[events]), lengths))
        return (
            rows.with_columns(context_times=_as_lists(_as_times(own.time[events]), lengths))
            if self._has_times
            else rows
        )

    def in_slices(self, size: int = 20_000) -> Iterator[pl.DataFrame]:
        return (self[np.arange(first, min(first + size, len(self)))] for first in range(0, len(self), size))

    def in_calls(self) -> Iterator[pl.DataFrame]:
        """Yield groups in the order of time. No event in one is as late as any request of it, or of a later one."""
        order, bounds = np.arange(len(self)), [0, len(self)]
        if (contexts := self._contexts) and len(contexts.time) and "time" in self._rows.columns:
            latest = np.where(
                contexts.end > contexts.start, contexts.time[contexts.end - 1], np.iinfo(np.int64).min
            )
            order, bounds = np.argsort(latest, kind="stable"), [0]
            latest, time = latest[order], self._rows["time"].dt.epoch("us").to_numpy()[order]
            earliest_waiting = np.minimum.accumulate(time[::-1])[::-1]
            while bounds[-1] < len(self):
                bounds.append(int(np.searchsorted(latest, earliest_waiting[bounds[-1]])))
        for first, end in pairwise(bounds):
            for start in range(first, end, _CALL_REQUESTS):
                yield self[order[start : min(start + _CALL_REQUESTS, end)]]

    def _described(self, batch: Batch, cutoff: int | None) -> pl.DataFrame:
        """Return any `request_id`, `user_id`, any `time` and any `candidates`."""
        rows = batch.keys()[:, ::-1]
        if (time := cutoff if batch.time is None else batch.time) is not None:
            rows = rows.with_columns(time=_as_times(np.broadcast_to(time, len(batch))))
        if batch.shown:
            candidates = _as_lists(self._ids.gather(batch.shown.pairs.item), batch.shown.pairs.counts)
            rows = rows.with_columns(
                candidates=candidates.list.sort()
            )  # which hides the order that was served
        return rows


def truth_rows(batch: Batch) -> pl.DataFrame:
    """Return a row per relevant item: its request's keys, `item_id` and `grade`."""
    item_ids = batch.catalogue.items.ids.gather(batch.relevant.item)
    return batch.keys()[batch.relevant.request].with_columns(item_id=item_ids, grade=batch.grade)


def _as_times(microseconds: Ints) -> pl.Series:
    return pl.Series(microseconds).cast(pl.Datetime("us", "UTC"))


def _as_lists(values: pl.Series, lengths: Ints) -> pl.Series:
    """Cut a column into a list per length."""
    rows = pl.DataFrame({"list": np.repeat(np.arange(len(lengths)), lengths), "value": values})
    lists = rows.set_sorted("list").group_by("list", maintain_order=True).agg("value")["value"]
    empty = pl.Series("value", [[]], lists.dtype)
    return lists.append(empty).gather(np.where(lengths > 0, np.cumsum(lengths > 0) - 1, len(lists) - 1))
