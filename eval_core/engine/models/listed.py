"""Models that come as rows of lists: a table, or what a function of requests answers."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.plurals import counted
from eval_core.engine.answers import answered
from eval_core.engine.catalogue import extended
from eval_core.engine.coded_split import CodedSplit, Keys, with_user
from eval_core.engine.keys import check_keys, key_roles
from eval_core.engine.list_reader import ListReader, StoredLists
from eval_core.engine.models.bound import BoundModel, SharedRanker
from eval_core.engine.models.model import FolderFor, Model, Needs
from eval_core.engine.requests import Requests, ineligible_cells
from eval_core.errors import InputError
from eval_core.ranking.matching import KeyedLists
from eval_core.ranking.neighbours import Neighbours
from eval_core.ranking.patterns import ListPattern
from eval_core.ranking.placements import Ranker
from eval_core.readers.file_options import FileOptions
from eval_core.readers.id_overlap import check_shared
from eval_core.readers.tables.table import Table, open_table
from eval_core.tasks import Task

# Late events shorten a few exported candidate sets. Past this share, the file is not those sets.
_MOST_SHORT_SETS = 0.05
# They also move the items' popularity a little. This is allowed for that, beside six deviations of chance.
_MOST_DRIFT = 0.05


class _Listed(Model):
    """A model of lists, which is checked for being scored candidate sets: those would pass for a very good ranking."""

    def reviewed(self, bound: BoundModel, pattern: ListPattern, counts: Mapping[str, int]) -> BoundModel:
        if not self.declaration:
            # A Python call has nowhere to declare candidate sets, so their values are kept under another name.
            return (
                replace(bound, candidates=pattern.candidates, fallback=None) if pattern.candidates else bound
            )
        _refuse_undeclared_sets(self.declaration.path, pattern)
        if self.candidates:
            _refuse_other_sets(self.declaration.path, self.candidates, counts)
        return bound


@dataclass(frozen=True, kw_only=True, eq=False)
class ListsModel(_Listed):
    """Lists by user or by request, a neighbours table, or one list for everyone."""

    open: Callable[[], AbstractContextManager[Table]]

    def key(self, task: Task) -> str:
        with self.open() as table:
            return next(
                (role for role in ("request", "seed") if role in table.roles and role in task.keys), "user"
            )

    def bind(self, split: CodedSplit, folder_for: FolderFor) -> BoundModel:
        with self.open() as table:
            return _read_lists(table, split, folder_for)


def _in_calls(split: CodedSplit) -> Iterable[pl.DataFrame]:
    return Requests(split).in_calls()


@dataclass(frozen=True, kw_only=True, eq=False)
class RequestFunction(_Listed):
    """A function that takes a frame of requests, and returns a list for each."""

    function: Callable[[pl.DataFrame], Any]
    calls: Callable[[CodedSplit], Iterable[pl.DataFrame]] = _in_calls  # the frames that it is called with

    @property
    def needs(self) -> Needs:
        return Needs(contexts=True)

    @property
    def runs_code(self) -> bool:
        return True

    def bind(self, split: CodedSplit, folder_for: FolderFor) -> BoundModel:
        name = f"The function '{self.label}'"
        options = self.declaration.id_options if self.declaration else FileOptions()
        with (
            answered(self.function, name, self.calls(split), partial(ineligible_cells, split)) as rows,
            open_table(rows, "lists", options, name=name) as table,
        ):
            return replace(_read_lists(table, split, folder_for), reading=None)


def _read_lists(table: Table, split: CodedSplit, folder_for: FolderFor) -> BoundModel:
    role, column = key_roles(table, split)
    key: pl.Expr | str = column or pl.repeat(0, pl.len())
    items = split.catalogue.items
    # Other lists are few, and every batch needs them all.
    is_by_batch = role in split.keys
    if is_by_batch:
        keys = split.keys[role]
        if role == "request" and split.requests_need_user:
            key = with_user(pl.col("user"), pl.col("request"))
    elif role == "seed":
        keys = Keys.of([items.ids])
        # Unknown neighbours of several seeds add up too, so they need codes.
        distinct = table.rows.select(pl.col("item").explode().unique().drop_nulls())
        listed = distinct.collect(engine="streaming")["item"]
        check_shared("item", listed, table.name, items, split.name)
        items = extended(split.catalogue, listed, inside=False).items
    else:
        keys = Keys.of([pl.Series([0])])

    reader = ListReader(table, key, keys, items, split.name)
    stored = reader.read(folder_for(reader.item_count) if is_by_batch else None)
    if not split.is_one_user:
        check_keys(reader, role, table.name, split)
    reader.check_items(knows_all=split.catalogue.has_history is not None or split.catalogue.size < len(items))

    counts = {"empty_lists": 0, **table.counts}
    if not is_by_batch:
        return BoundModel("lists", SharedRanker(_shared_lists, stored, role), counts, reading=table.reading)
    if keys is split.user_keys:
        unscored = np.count_nonzero(reader.has_list & ~split.users["is_scored"].to_numpy())
        counts["users_with_list_only"] = len(reader.unknown_keys) + int(unscored)
        role = "user"  # Requests without a user stand in the place of users.
    else:
        counts["requests_with_list_only"] = len(reader.unknown_keys)
    return BoundModel(
        "lists", _ListsByBatch(stored, role), counts, must_score_all=table.name, reading=table.reading
    )


@dataclass(frozen=True)
class _ListsByBatch:
    stored: StoredLists
    role: str

    def __call__(self, split: CodedSplit, number: int) -> Ranker:
        return KeyedLists(self.stored[number], self.role)


def _shared_lists(split: CodedSplit, stored: StoredLists, role: str) -> Ranker:
    return Neighbours(stored[0]) if role == "seed" else KeyedLists(stored[0], role)


def _refuse_undeclared_sets(path: str, pattern: ListPattern) -> None:
    if found := pattern.candidate_sets():
        users, size = found
        raise InputError(
            f"{path} holds scored candidates, not a ranking of the full catalogue: {users:,} of its lists each hold "
            f"all of the user's relevant items and {counted(size, 'other item')}. Declare how the candidates were "
            f'drawn, with candidates = "popular:{size}" or "uniform:{size}". The model then gets sampled results only.'
        )


def _refuse_other_sets(path: str, declared: str, counts: Mapping[str, int]) -> None:
    """Raise unless the scored sets are of the declared size and kind."""
    sets = counts.get("requests_served", counts.get("users_served", 0))
    short = counts.get("users_with_short_candidate_set", 0)
    if short > _MOST_SHORT_SETS * sets:
        raise InputError(
            f"{path} has fewer negatives than {declared} calls for in {short:,} of its "
            f"{counted(sets, 'candidate set')}. Score every pair that `nightrank export candidates` writes for "
            "this date."
        )
    listed = counts.get("popular_negatives", 0)
    due = counts.get("popular_negatives_due", 0)
    if abs(listed - due) > _MOST_DRIFT * due + 6 * math.sqrt(listed + due):
        raise InputError(
            f"{path} does not hold {declared} sets: it has {counted(listed, 'popular item')} among its negatives, "
            f"where a {declared} draw has {due:,}. Set `candidates` to the kind of draw that was exported or, for "
            "sets that you drew yourself, to a name of your own."
        )
