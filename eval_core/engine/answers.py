"""Call a function of requests on them all, and turn what it returns into rows of lists."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Numbers
from eval_core.common.clean_ids import clean_ids, id_series
from eval_core.common.plurals import counted
from eval_core.common.tensors import without_tensors
from eval_core.errors import USER_FAULTS, InputError, described, first_line
from eval_core.readers.tables.orders import PADDING_SCORE
from eval_core.readers.tables.python_lists import FlatLists, NoListError, flat_lists, series_of
from eval_core.readers.tables.raw import POSITION
from eval_core.readers.tables.rivals.other_order import score_change

_Function = Callable[[pl.DataFrame], Any]
# Takes requests and item ids, and says which items leave each request's list as ineligible.
Ineligible = Callable[[pl.DataFrame, pl.Series], Bools]
_IneligibleItems = Callable[[pl.Series], Bools]  # the same, for the requests of one call
# Of a row of scores for shared items, so many of the best are kept.
KEPT_SCORES = 1000
_CALLS_PER_FILE = 256
_KEY_COLUMNS = ("request_id", "user_id", "seed_item_id")
_UNEQUAL_LENGTHS = "the number of scores differs from the number of items"


@contextmanager
def answered(
    function: _Function, name: str, calls: Iterable[pl.DataFrame], ineligible: Ineligible
) -> Iterator[pl.LazyFrame]:
    """Call a function on each frame of requests, and yield all its answers as rows of lists."""
    with TemporaryDirectory(prefix="nightrank-") as scratch:
        answers = (rows for rows in _answers(function, name, calls, ineligible) if len(rows))
        files: list[Path] = []
        while held := list(islice(answers, _CALLS_PER_FILE)):
            files.append(Path(scratch, f"{len(files)}.parquet"))
            pl.concat(held, how="vertical_relaxed").write_parquet(files[-1], compression="lz4")
        if not files:
            raise InputError(f"{name} returned no item for any request. Check the function.")
        yield pl.concat([pl.scan_parquet(file, glob=False) for file in files], how="vertical_relaxed")


def _answers(
    function: _Function, name: str, calls: Iterable[pl.DataFrame], ineligible: Ineligible
) -> Iterator[pl.DataFrame]:
    """Yield the rows of each call. Scores need not be sorted, but those that only ever rise may be distances."""
    has_fallen = False
    has_risen = False
    for requests in calls:
        rows = _answer(function, name, requests, partial(ineligible, requests))
        if POSITION not in rows.columns:
            yield rows
        elif "score" not in rows.columns:
            yield rows.rename({POSITION: "rank"})
        else:
            if "candidates" not in requests.columns:
                is_padding = pl.col("score") <= PADDING_SCORE
                rows = rows.with_columns(item_id=pl.when(is_padding).then(None).otherwise("item_id"))
            if not has_fallen:
                filled = rows.filter(clean_ids(rows["item_id"]).is_not_null())
                falls, rises = score_change(pl.col("score").fill_nan(None), _key_columns(rows))
                has_fallen = filled.select(falls.any()).item()
                has_risen |= filled.select(rises.any()).item()
            yield rows.drop(POSITION)
    if has_risen and not has_fallen:
        raise InputError(
            f"{name} returned scores that rise along every list, as distances do. If they are distances, negate "
            "them. If higher is better, sort each list best first, or return a dictionary of scores per request."
        )


def _key_columns(rows: pl.DataFrame) -> list[str]:
    return [column for column in _KEY_COLUMNS if column in rows.columns]


def _answer(
    function: _Function, name: str, requests: pl.DataFrame, ineligible: _IneligibleItems
) -> pl.DataFrame:
    keys = requests[_key_columns(requests)]
    candidates = requests.get_column("candidates", default=None)
    try:
        answer = function(requests.clone())
    except USER_FAULTS as error:
        raise InputError(
            f"{name} raised {described(error)}. The function must answer every request. "
            "If its job is to train a model, give it as a recipe."
        ) from error
    try:
        return _as_rows(without_tensors(answer), keys, candidates, ineligible)
    except (TypeError, ValueError, IndexError, OverflowError, pl.exceptions.PolarsError) as error:
        cause = f"a request has {error}" if isinstance(error, NoListError) else first_line(error)
        wanted = (
            "a list of item ids, best first" if candidates is None else "a score for each of its candidates"
        )
        raise InputError(
            f"{name} returned a {type(answer).__name__} that does not answer its "
            f"{counted(len(keys), 'request')}: {cause}. Return, for each request in order, {wanted}. "
            f"Or return (item_ids, scores), or a frame of {keys.columns[0]}, item_id and score."
        ) from error


def _as_rows(
    answer: Any, keys: pl.DataFrame, candidates: pl.Series | None, ineligible: _IneligibleItems
) -> pl.DataFrame:
    if isinstance(answer, pl.LazyFrame):
        answer = answer.collect()
    if hasattr(answer, "columns"):
        return _from_frame(answer, keys)
    if isinstance(answer, Mapping):
        raise TypeError("a dictionary does not have a row for each request")
    if isinstance(answer, tuple):
        item_ids, scores = answer
        lists = _from_pair(item_ids, scores, ineligible)
    else:
        lists = flat_lists(answer, needs_order=True)
    if len(lists.lengths) != len(keys):
        raise ValueError(f"it has {counted(len(lists.lengths), 'row')}")
    if candidates is not None:
        lists = _among_candidates(lists, flat_lists(candidates, needs_order=True))
    if lists.values is not None:
        lists = replace(lists, values=lists.values.cast(pl.Float64))
    return lists.rows(keys, "score")


def _from_pair(item_ids: Any, scores: Any, ineligible: _IneligibleItems) -> FlatLists:
    is_one_row_for_all = (
        len(item_ids) and np.ndim(item_ids[0]) == 0 and not isinstance(item_ids[0], pl.Series)
    )
    if is_one_row_for_all:
        return _best_of(np.asarray(item_ids), np.asarray(scores, dtype=float), ineligible)
    return _with_scores(flat_lists(item_ids, needs_order=True), flat_lists(scores, needs_order=True))


def _with_scores(lists: FlatLists, scores: FlatLists) -> FlatLists:
    if not np.array_equal(lists.lengths, scores.lengths):
        raise ValueError(_UNEQUAL_LENGTHS)
    return replace(lists, values=scores.items)


def _among_candidates(lists: FlatLists, candidates: FlatLists) -> FlatLists:
    """Return the answer to requests with candidates, which may be their scores alone."""
    if lists.values is None and not _names_items(lists, candidates):
        return replace(_with_scores(candidates, lists), is_ordered=False)
    if lists.values is not None and lists.items.cast(pl.String).equals(candidates.items.cast(pl.String)):
        return replace(lists, is_ordered=False)
    return lists


def _names_items(lists: FlatLists, candidates: FlatLists) -> bool:
    """Return whether an answer holds the candidates in a new order, and not their scores."""
    cells = lists.items
    if not cells.dtype.is_integer():
        return cells.dtype == pl.String
    if not cells.cast(pl.String).is_in(candidates.items.cast(pl.String).implode()).all():
        return False
    if (cells <= lists.lengths.max()).all():
        raise ValueError("its whole numbers could be item ids or scores, so give scores as floats")
    return True


def _from_frame(frame: Any, keys: pl.DataFrame) -> pl.DataFrame:
    order = "rank" if "rank" in frame.columns else "score"
    # Several users may have one request id.
    join_columns = keys.columns[: 2 if keys.to_series().is_duplicated().any() else 1]
    columns = [*join_columns, "item_id", order]
    if missing := [column for column in columns if column not in frame.columns]:
        raise ValueError(f"it has no column {missing[0]}")
    rows = pl.DataFrame({column: series_of(frame[column].to_list()) for column in columns})
    return keys.join(rows.cast({column: keys.schema[column] for column in join_columns}), join_columns)


def _best_of(items: Numbers, scores: Numbers, ineligible: _IneligibleItems) -> FlatLists:
    """Keep each row's best eligible scores. A tie that does not fit is left out whole, so that no id is favoured."""
    if scores.shape[1] != len(items):
        raise ValueError(_UNEQUAL_LENGTHS)
    is_kept = np.ones(scores.shape, dtype=bool)
    if len(items) > KEPT_SCORES:
        leaves = ineligible(clean_ids(id_series(items), missing_ids=()))
        scores = np.where(leaves & ~np.isnan(scores), -np.inf, scores) if leaves.any() else scores
        best_left_out = np.partition(scores, -KEPT_SCORES - 1, axis=1)[:, [-KEPT_SCORES - 1]]
        is_kept = ~(scores <= best_left_out)  # NaN is kept, to be refused
    kept_items = id_series(items).gather(np.nonzero(is_kept)[1])
    return FlatLists(is_kept.sum(axis=1), kept_items, pl.Series(scores[is_kept]), is_ordered=False)
