"""A function of requests is called on them all, and what it returns becomes rows of lists."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints, Numbers, ranges
from eval_core.errors import USER_FAULTS, InputError, described

RequestFunction = Callable[[pl.DataFrame], Any]
# Of a row of scores for shared items, so many of the best are kept.
_KEPT_SCORES = 1000
_CALLS_PER_FILE = 256


@contextmanager
def answered(function: RequestFunction, name: str, calls: Iterable[pl.DataFrame]) -> Iterator[pl.LazyFrame]:
    """Call a function on each frame of requests, and yield all its answers as rows of lists."""
    with TemporaryDirectory(prefix="nightrank-") as scratch:
        files, parts = list[Path](), (rows for rows in _answers(function, name, calls) if len(rows))
        while held := list(islice(parts, _CALLS_PER_FILE)):
            files.append(Path(scratch, f"{len(files)}.parquet"))
            pl.concat(held, how="vertical_relaxed").write_parquet(files[-1], compression="lz4")
        if not files:
            raise InputError(f"{name} returned no item for any request. Check the function.")
        yield pl.concat([pl.scan_parquet(file, glob=False) for file in files], how="vertical_relaxed")


def _answers(function: RequestFunction, name: str, calls: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for requests in calls:
        keys = requests.select(
            own for own in ("request_id", "user_id", "seed_item_id") if own in requests.columns
        )
        try:
            answer = function(requests.clone())
        except USER_FAULTS as error:
            raise InputError(
                f"{name} raised {described(error)}. It must answer every request. "
                "If it trains a model, give it as a recipe."
            ) from error
        try:
            yield _as_rows(answer, keys, requests.get_column("candidates", default=None))
        except (TypeError, ValueError, IndexError, pl.exceptions.PolarsError) as error:
            wanted = (
                "a score for each of its candidates"
                if "candidates" in requests.columns
                else "a list of item ids, best first"
            )
            raise InputError(
                f"{name} returned a {type(answer).__name__} that does not answer its {len(keys):,} requests "
                f"({str(error).splitlines()[0]}). Return, for each request in order, {wanted}; or (item_ids, scores); "
                f"or a frame of {keys.columns[0]}, item_id and score."
            ) from error


def _as_rows(answer: Any, keys: pl.DataFrame, candidates: pl.Series | None) -> pl.DataFrame:
    if isinstance(answer, pl.LazyFrame):
        answer = answer.collect()
    if hasattr(answer, "columns"):
        return _from_frame(answer, keys)
    items, scores = answer, None
    if isinstance(answer, tuple):
        items, scores = answer
        if len(items) and np.ndim(items[0]) == 0 and not isinstance(items[0], pl.Series):  # one row for all
            items, scores = _best_of(np.asarray(items), np.asarray(scores, dtype=float))
    elif candidates is not None and not _names_items(answer, candidates):
        items, scores = candidates, answer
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


def _names_items(answer: Any, candidates: pl.Series) -> bool:
    """Return whether an answer holds the candidates in a new order, and not their scores."""
    cells, lengths = _flattened(answer)
    if not cells.dtype.is_integer():
        return cells.dtype == pl.String
    if not cells.cast(pl.String).is_in(candidates.explode().cast(pl.String).implode()).all():
        return False
    if (cells <= lengths.max()).all():
        raise ValueError("its whole numbers could be item ids or scores, and scores must be floats")
    return True


def _from_frame(frame: Any, keys: pl.DataFrame) -> pl.DataFrame:
    order = "rank" if "rank" in frame.columns else "score"
    # Several users may have one request id.
    on = keys.columns[: 2 if keys.to_series().is_duplicated().any() else 1]
    if missing := [name for name in (*on, "item_id", order) if name not in frame.columns]:
        raise ValueError(f"it has no column {missing[0]}")
    rows = pl.DataFrame({name: pl.Series(frame[name].to_list()) for name in (*on, "item_id", order)})
    return keys.join(rows.cast({name: keys.schema[name] for name in on}), on)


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
