"""Requests as a model is shown them, which hold no answer, and the answers as a table."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Ints, distinct, ranges
from eval_core.engine.coded_split import CodedSplit
from eval_core.ranking.batch import Batch, Catalogue, Contexts

CONTEXT_EVENTS = 200
_CALL_REQUESTS = 1024
_SLICE_REQUESTS = 20_000


class Requests:
    """All requests of a split, with their contexts stored once per user."""

    def __init__(self, split: CodedSplit) -> None:
        self._item_ids = split.catalogue.items.ids
        self._has_times = split.rules.popular_during is not None
        self._contexts = None
        if split.task.keys == ("seed",):
            self._rows = _every_seed(split.catalogue)
            return
        frames, contexts = [], []
        for batch in split:
            frames.append(self._described(batch, split.rules.cutoff))
            if batch.contexts:
                contexts.append(batch.contexts)
        self._rows = pl.concat(frames, rechunk=True)
        if contexts:
            self._contexts = _joined(contexts)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, requests: Ints) -> pl.DataFrame:
        """Return a copy of these requests, through which no other event can be reached."""
        rows = self._rows[requests]
        if not self._contexts:
            return rows
        contexts = self._contexts[requests]
        lengths = contexts.end - contexts.start
        events = ranges(contexts.start, lengths)
        rows = rows.with_columns(context=_as_lists(self._item_ids.gather(contexts.item[events]), lengths))
        if self._has_times:
            rows = rows.with_columns(context_times=_as_lists(_as_times(contexts.time[events]), lengths))
        return rows

    def in_slices(self) -> Iterator[pl.DataFrame]:
        for first in range(0, len(self), _SLICE_REQUESTS):
            yield self[np.arange(first, min(first + _SLICE_REQUESTS, len(self)))]

    def in_calls(self) -> Iterator[pl.DataFrame]:
        """Yield the requests in time order, in groups whose events all precede every request still to be answered."""
        order, bounds = self._rounds()
        for first, end in pairwise(bounds):
            for start in range(first, end, _CALL_REQUESTS):
                yield self[order[start : min(start + _CALL_REQUESTS, end)]]

    def _rounds(self) -> tuple[Ints, list[int]]:
        """Return the requests in the order of their latest event, and the bounds of those that may go together."""
        contexts = self._contexts
        if not contexts or not len(contexts.time) or "time" not in self._rows.columns:
            return np.arange(len(self)), [0, len(self)]
        has_events = contexts.end > contexts.start
        latest_event = np.where(has_events, contexts.time[contexts.end - 1], np.iinfo(np.int64).min)
        order = np.argsort(latest_event, kind="stable")
        latest_event = latest_event[order]
        time = self._rows["time"].dt.epoch("us").to_numpy()[order]
        earliest_waiting = np.minimum.accumulate(time[::-1])[::-1]
        bounds = [0]
        while bounds[-1] < len(self):
            bounds.append(int(np.searchsorted(latest_event, earliest_waiting[bounds[-1]])))
        return order, bounds

    def _described(self, batch: Batch, cutoff: int | None) -> pl.DataFrame:
        """Return any `request_id`, `user_id`, any `time` and any `candidates`."""
        rows = batch.keys()[:, ::-1]
        time = cutoff if batch.time is None else batch.time
        if time is not None:
            rows = rows.with_columns(time=_as_times(np.broadcast_to(time, len(batch))))
        if batch.shown:
            shown = batch.shown.pairs
            candidates = _as_lists(self._item_ids.gather(shown.item), shown.counts)
            # Sorting hides the order that was served.
            rows = rows.with_columns(candidates=candidates.list.sort())
        return rows


def ineligible_cells(split: CodedSplit, requests: pl.DataFrame, item_ids: pl.Series) -> Bools:
    """Return whether each item, by column, leaves the list of each request, by row. It may be one cell for all."""
    catalogue = split.catalogue
    eligibility = catalogue.eligibility
    if not eligibility:
        return np.zeros((1, 1), dtype=bool)
    code = catalogue.items.encode(item_ids.fill_null(strategy="zero"))
    leaves = np.zeros((len(requests), len(code)), dtype=bool)
    leaves[:, catalogue.excluded_rows(code)] = True
    if "user_id" in requests.columns:  # A seed's list serves every audience.
        audience = eligibility.audiences(requests["user_id"])
        time = requests["time"].dt.epoch("us").to_numpy() if "time" in requests.columns else 0 * audience
        examples, alike = distinct(audience, np.unique(time, return_inverse=True)[1])
        inside = np.flatnonzero(catalogue.is_inside(code))
        leaves[:, inside] = ~eligibility.matrix(audience[examples], time[examples], code[inside])[alike]
    return leaves


def _every_seed(catalogue: Catalogue) -> pl.DataFrame:
    """Return every item as a request, because the window's own seeds would tell which items share a basket.

    Excluded items are among them: they are never recommended, but their pages still need recommendations.
    """
    ids = catalogue.items.ids
    excluded = ids.gather(catalogue.excluded_rows(np.arange(len(ids))))
    return pl.concat([ids[: catalogue.size], excluded]).sort().to_frame("seed_item_id")


def _joined(batches: list[Contexts]) -> Contexts:
    columns = []
    offset = 0
    for contexts in batches:
        columns.append((contexts.item, contexts.time, contexts.start + offset, contexts.end + offset))
        offset += len(contexts.item)
    return Contexts(*map(np.concatenate, zip(*columns, strict=True)))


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
