"""Models of every kind, checked against a split and ready to rank its batches."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from eval_core.common.ids import UNKNOWN
from eval_core.engine.answers import RequestFunction, answered
from eval_core.engine.catalogue import extended
from eval_core.engine.keys import check_keys, key_roles, wrong_form
from eval_core.engine.list_reader import ListReader, StoredLists
from eval_core.engine.requests import Requests
from eval_core.engine.split import CodedSplit, Keys, with_user
from eval_core.ranking.factors import Factors
from eval_core.ranking.fallback import WithFallback
from eval_core.ranking.lists import KeyedLists
from eval_core.ranking.neighbours import Neighbours
from eval_core.ranking.placements import Ranker
from eval_core.readers.overlap import check_shared
from eval_core.readers.tables.table import Table, open_table
from eval_core.tasks import BASELINES

Scorer = Factors | Callable[..., Any]
Kind = Literal["lists", "factors", "function", "baseline"]


@dataclass(frozen=True)
class Model:
    """It pickles, so that workers can score it."""

    kind: Kind
    ranker_of: Callable[[CodedSplit, int], Ranker]  # for a batch, by its number
    counts: dict[str, int] = field(default_factory=dict)
    fallback: "Model | None" = None
    candidates: str | None = None  # its lists order given candidates only, which have this name
    sampled: bool = True  # whether it gets sampled results
    has_top: bool = True  # `random` has none: every item is as likely as any other
    must_score_all: str | None = None  # its name, if it may leave no shown item out
    reading: str | None = None  # which columns of its table were taken for what
    is_recipe: bool = False  # it was trained on the history alone

    @property
    def is_scorer(self) -> bool:
        return self.kind in ("factors", "function") or bool(self.fallback and self.fallback.is_scorer)

    def ranker(self, split: CodedSplit, number: int) -> Ranker:
        ranker = self.ranker_of(split, number)
        if not self.candidates:
            ranker = split.task.candidates.ranked_by(ranker, self.must_score_all)
        return WithFallback(ranker, self.fallback.ranker(split, number)) if self.fallback else ranker


def answers_requests(model: object) -> bool:
    """Tell a function of requests, which takes one argument, from a function of users and items."""
    if not callable(model) or len(required_parameters(model)) != 1:
        return False
    return not any(name.startswith("item") for name in list(inspect.signature(model).parameters)[1:2])


def required_parameters(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        own.name
        for own in parameters
        if own.default is own.empty and own.kind in (own.POSITIONAL_ONLY, own.POSITIONAL_OR_KEYWORD)
    ]


def function_model(
    function: RequestFunction, name: str, split: CodedSplit, folder: Callable[[int], Path | None]
) -> Model:
    """Call a function of requests on them all, and read its answers as lists."""
    calls = Requests(split).in_calls()
    with answered(function, name, calls) as rows, open_table(rows, "lists", name=name) as table:
        return replace(lists_model(table, split, folder), reading=None)


def baseline_model(name: str) -> Model:
    return Model("baseline", _Once(_baseline, name), has_top=BASELINES[name].has_top)


def scorer_model(load: Callable[[], Scorer], name: str, split: CodedSplit) -> Model:
    """`load` returns factors or a function of users and items. A worker calls it again."""
    scorer, task = load(), split.task
    is_factors = isinstance(scorer, Factors)
    by_seeds = "user" not in task.keys or (isinstance(scorer, Factors) and not len(scorer.user_ids))
    if by_seeds and not (is_factors and "seed" in task.keys):
        raise wrong_form(
            name, "item factors without users" if is_factors else "a function of users and items", split
        )
    ranker = _Once(_scorer, load, by_seeds)
    if not isinstance(scorer, Factors):
        return Model("function", ranker)
    catalogue = split.catalogue
    if not by_seeds and not split.is_one_user:
        check_shared("user", scorer.user_ids, name, split.user_keys.ids, split.name)
    check_shared("item", scorer.item_ids, name, catalogue.items, split.name)
    codes = catalogue.items.encode(scorer.item_ids)
    with_vector = int(np.count_nonzero((codes != UNKNOWN) & (codes < catalogue.size)))
    return Model("factors", ranker, {"items_without_vector": catalogue.size - with_vector})


def lists_model(table: Table, split: CodedSplit, folder: Callable[[int], Path | None]) -> Model:
    """Read lists by user or by request, a neighbours table, or one list for everyone.

    `folder` says where so many rows are to be kept, or None for memory.
    """
    role, own_role = key_roles(table, split)
    key: pl.Expr | str = own_role or pl.repeat(0, pl.len())
    items = split.catalogue.items
    if role in split.keys:
        keys = split.keys[role]
        if role == "request" and split.requests_need_user:
            key = with_user(pl.col("user"), pl.col("request"))
    elif role == "seed":
        keys = Keys.of([items.ids])
        # Unknown neighbours of several seeds add up too, so they need codes.
        listed = table.rows.select(pl.col("item").explode().unique().drop_nulls()).collect(
            engine="streaming"
        )["item"]
        check_shared("item", listed, table.name, items, split.name)
        items = extended(split.catalogue, listed, inside=False).items
    else:
        keys = Keys.of([pl.Series([0])])
    reader = ListReader(table, key, keys, items, split.name)
    stored = reader.read(folder(reader.item_count) if role in split.keys else None)
    if not split.is_one_user:
        check_keys(reader, role, keys.ids, table.name, split)
    reader.check_items(knows_all=split.catalogue.has_history is not None or split.catalogue.size < len(items))

    counts = {"empty_lists": table.empty_lists}
    if role not in split.keys:
        return Model("lists", _Once(_shared_lists, stored, role), counts, reading=table.reading)
    unscored = reader.has_list & ~split.users["is_scored"].to_numpy() if keys is split.user_keys else ()
    counts["users_with_list_only" if keys is split.user_keys else "requests_with_list_only"] = len(
        reader.strangers
    ) + int(np.sum(unscored))
    return Model(
        "lists",
        _ByBatch(stored, "user" if keys is split.user_keys else "request"),
        counts,
        must_score_all=table.name,
        reading=table.reading,
    )


@dataclass(frozen=True)
class _ByBatch:
    stored: StoredLists
    by: str

    def __call__(self, split: CodedSplit, number: int) -> Ranker:
        return KeyedLists(self.stored[number], self.by)


class _Once:
    """Builds a ranker that all of a process's batches share."""

    def __init__(self, build: Callable[..., Ranker], *arguments: Any) -> None:
        self._build, self._arguments = build, arguments
        self._ranker: Ranker | None = None

    def __call__(self, split: CodedSplit, number: int) -> Ranker:
        self._ranker = self._ranker or self._build(split, *self._arguments)
        return self._ranker

    def __reduce__(self) -> tuple[Any, ...]:
        return _Once, (self._build, *self._arguments)


def _baseline(split: CodedSplit, name: str) -> Ranker:
    return BASELINES[name]().ranker(split.catalogue, split.counted.get(name))


def _shared_lists(split: CodedSplit, stored: StoredLists, role: str) -> Ranker:
    return Neighbours(stored[0]) if role == "seed" else KeyedLists(stored[0], role)


def _scorer(split: CodedSplit, load: Callable[[], Scorer], by_seeds: bool) -> Ranker:
    from eval_core.ranking.scorers import FactorRanker, FunctionRanker  # Only scorers wait for Numba.

    scorer = load()
    if isinstance(scorer, Factors):
        return FactorRanker(scorer, split.catalogue, by_seeds=by_seeds)
    return FunctionRanker(scorer, split.catalogue)
