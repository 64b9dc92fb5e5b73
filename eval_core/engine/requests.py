"""Requests as a model is shown them, and the functions that answer them. Neither holds an answer."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints, Numbers, ranges
from eval_core.engine.split import CodedSplit
from eval_core.errors import InputError
from eval_core.ranking.batch import Batch, Contexts

RequestFunction = Callable[[pl.DataFrame], Any]
CONTEXT_EVENTS = 200
_CALL_REQUESTS = 1024
# Of a row of scores for shared items, so many of the best are kept.
_KEPT_SCORES = 1000


class Requests:
    """All requests of a split, with their contexts stored once per user."""

    def __init__(self, split: CodedSplit) -> None:
        self._ids, self._contexts = split.catalogue.items.ids, None
        if split.task.keys == ("seed",):
            # The seeds of the window would tell which items share a basket, so every item is one.
            self._rows = self._ids[: split.catalogue.size].sort().alias("seed_item_id").to_frame()
            return
        frames, contexts, stored = [], [], 0
        for batch in split:
            rows, time = batch.keys()[:, ::-1], batch.time if batch.time is not None else split.rules.cutoff
            if time is not None:
                rows = rows.with_columns(time=_as_times(np.broadcast_to(time, len(batch))))
            if batch.shown:  # By id, which tells nothing of the order that was served.
                rows = rows.with_columns(
                    candidates=_as_lists(
                        self._ids.gather(batch.shown.pairs.item), batch.shown.pairs.counts
                    ).list.sort()
                )
            frames.append(rows)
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
        for first, end in zip(bounds, bounds[1:], strict=False):  # noqa: RUF007
            for start in range(first, end, _CALL_REQUESTS):
                yield self[order[start : min(start + _CALL_REQUESTS, end)]]


def truth_rows(batch: Batch) -> pl.DataFrame:
    """Return a row per relevant item: its request's keys, `item_id` and `grade`."""
    item_ids = batch.catalogue.items.ids.gather(batch.relevant.item)
    return batch.keys()[batch.relevant.request].with_columns(item_id=item_ids, grade=batch.grade)


def answers(function: RequestFunction, name: str, split: CodedSplit) -> Iterator[pl.DataFrame]:
    """Call a function on every request, and yield its answers as rows of lists."""
    for requests in Requests(split).in_calls():
        keys = requests.select(
            own for own in ("request_id", "user_id", "seed_item_id") if own in requests.columns
        )
        try:
            answer = function(requests.clone())
        except Exception as error:
            raise InputError(
                f"{name} raised {type(error).__name__}: {error}. It must answer every request."
            ) from error
        try:
            yield _as_rows(answer, keys, requests.get_column("candidates", default=None))
        except (TypeError, ValueError, IndexError, pl.exceptions.PolarsError) as error:
            wanted = (
                "a score for each of its candidates"
                if split.rules.only_shown
                else "a list of item ids, best first"
            )
            raise InputError(
                f"{name} returned a {type(answer).__name__} that does not answer its {len(keys):,} requests "
                f"({str(error).splitlines()[0]}). Return, for each request in order, {wanted}; or (item_ids, scores); "
                f"or a frame of {keys.columns[0]}, item_id and score."
            ) from error


def _as_rows(answer: Any, keys: pl.DataFrame, candidates: pl.Series | None) -> pl.DataFrame:
    if hasattr(answer, "columns"):
        rows = (
            pl.DataFrame({name: np.asarray(answer[name]) for name in answer.columns})
            if hasattr(answer, "iloc")
            else pl.DataFrame(answer)
        )
        order = "rank" if "rank" in rows.columns else "score"
        return keys.join(
            rows.select(pl.col(keys.columns[0]).cast(keys.dtypes[0]), "item_id", order), keys.columns[0]
        )
    items, scores = (
        answer
        if isinstance(answer, tuple)
        else (answer, None)
        if candidates is None
        else (candidates, answer)
    )
    if scores is not None and len(items) and np.ndim(items[0]) == 0 and not isinstance(items[0], pl.Series):
        items, scores = _best_of(np.asarray(items), np.asarray(scores, dtype=float))
    if len(items) != len(keys):
        raise ValueError(f"it has {len(items):,} rows")
    item, lengths = _flattened(items)
    rows = keys[np.repeat(np.arange(len(keys)), lengths)].with_columns(item_id=item)
    if scores is None:
        return rows.with_columns(rank=ranges(1, lengths)).drop_nulls("item_id")
    score, score_lengths = _flattened(scores)
    if not np.array_equal(lengths, score_lengths):
        raise ValueError("it has more or fewer scores than items")
    return rows.with_columns(score=score.cast(pl.Float64)).drop_nulls("item_id")


def _best_of(items: Numbers, scores: Numbers) -> tuple[list[Numbers], list[Numbers]]:
    """Keep each row's best scores. A tie that does not fit is left out whole, so that no id is favoured."""
    if scores.shape[1] != len(items):
        raise ValueError("it has more or fewer scores than items")
    kept = np.ones(scores.shape, dtype=bool)
    if len(items) > _KEPT_SCORES:
        kept = ~(scores <= np.partition(scores, -_KEPT_SCORES - 1, axis=1)[:, [-_KEPT_SCORES - 1]])
    return [items[own] for own in kept], [row[own] for row, own in zip(scores, kept, strict=True)]


def _flattened(rows: Any) -> tuple[pl.Series, Ints]:
    if isinstance(rows, pl.Series):
        return rows.explode(), rows.list.len().to_numpy().astype(np.int64)
    if any(isinstance(row, str) for row in rows):
        raise TypeError("a row is text, not a list")
    lists = [row.tolist() if hasattr(row, "tolist") else list(row) for row in rows]
    return pl.Series([cell for row in lists for cell in row], strict=False), np.array([*map(len, lists)])


def _as_times(microseconds: Ints) -> pl.Series:
    return pl.Series(microseconds).cast(pl.Datetime("us", "UTC"))


def _as_lists(values: pl.Series, lengths: Ints) -> pl.Series:
    """Cut a column into a list per length."""
    rows = pl.DataFrame({"list": np.repeat(np.arange(len(lengths)), lengths), "value": values})
    lists = rows.set_sorted("list").group_by("list", maintain_order=True).agg("value")["value"]
    empty = pl.Series("value", [[]], lists.dtype)
    return lists.append(empty).gather(np.where(lengths > 0, np.cumsum(lengths > 0) - 1, len(lists) - 1))
