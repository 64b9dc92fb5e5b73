"""A split that the user made, from their truth, history and catalogue."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from eval_core.api.options import Options
from eval_core.api.origins import Origin
from eval_core.common.arrays import ranges
from eval_core.common.ids import id_runs
from eval_core.engine.requests import CONTEXT_EVENTS
from eval_core.engine.split import CodedSplit
from eval_core.engine.truth import Named, OwnSplit
from eval_core.errors import InputError
from eval_core.ranking.candidates import FULL, SHOWN
from eval_core.readers.inputs import Inputs
from eval_core.readers.tables import checked
from eval_core.readers.tables.items import item_rows
from eval_core.readers.tables.table import Kind, Table
from eval_core.tasks.given import GivenRequests, GivenSlates
from eval_core.tasks.shard import Rules

BATCH_USERS = 25_000


class OwnTables(Origin):
    possible_baselines = ("popular", "repeat", "random")

    def __init__(
        self,
        inputs: Inputs,
        truth: Table,
        defaults: Options,
        *,
        seen: Any,
        keep_seen: bool,
        catalogue: Any,
        items: Any,
        min_rating: float | None,
        candidates: str,
        batch_users: int | None,
    ) -> None:
        if candidates not in (FULL, SHOWN):
            raise InputError(f"candidates cannot be {candidates!r}. Choose '{FULL}' or '{SHOWN}'.")
        if batch_users is not None and batch_users < 1:
            raise InputError(f"batch_users is {batch_users}. Make it 1 or more.")
        self.inputs, self.defaults, self._batch_users = inputs, defaults, batch_users or BATCH_USERS
        self._has_loose_key = truth.has_loose_key
        # What was shown was a candidate, whatever the user had seen and whatever the catalogue holds.
        only_shown = candidates == SHOWN
        keeps_seen = keep_seen or only_shown
        self.has_catalogue = catalogue is not None or only_shown
        self.usual_baselines = (
            self.possible_baselines if keep_seen and seen is not None else ("popular", "random")
        )
        self._task = GivenSlates() if only_shown else GivenRequests()
        self._rules = Rules(excludes_seen=not keeps_seen, repeats_count=keeps_seen and seen is not None)
        self._tables = OwnSplit(
            relevance=Named(truth.name, checked.relevance(truth, min_rating)),
            history=self._read(
                seen, "pairs", "seen", lambda table: checked.whole_table(table, "user", "item", "time")
            ),
            catalogue=self._read(
                None if only_shown else catalogue,
                "catalogue",
                "catalogue",
                lambda table: checked.whole_table(table, "item"),
            ),
            items=self._read(items, "items", "items", item_rows),
        )

    def history(self) -> pl.LazyFrame:
        if not self._tables.history:
            raise InputError("This split has no history. Pass the training interactions as `seen=`.")
        return self._tables.history.rows.lazy().rename({"user": "user_id", "item": "item_id"})

    def _cut(self, baselines: Collection[str], *, contexts: bool) -> CodedSplit:
        rules = replace(self._rules, baselines=tuple(baselines), context=CONTEXT_EVENTS * contexts)
        return replace(
            self._tables.coded(self._task, rules, self._batch_users), has_loose_key=self._has_loose_key
        )

    def _read(
        self, source: Any, kind: Kind, name: str, rows: Callable[[Table], pl.DataFrame]
    ) -> Named | None:
        if source is None:
            return None
        with self.inputs.open(source, kind, name) as table:
            return Named(table.name, rows(table))


def matrix_columns(truth: Any, seen: Any) -> range | None:
    """Return the items of a sparse truth, which has a column for each."""
    if not hasattr(truth, "tocoo"):
        return None
    shapes = [own.shape for own in (truth, seen) if hasattr(own, "tocoo")]
    if shapes[0] != shapes[-1] and shapes[0] == shapes[-1][::-1]:
        raise InputError(
            f"truth has shape {shapes[0]}, and seen {shapes[-1]}. Transpose one: rows are users, and columns items."
        )
    return range(max(shape[1] for shape in shapes))


def with_row_items(table: Table) -> Table:
    """Make each row of a table without items an item of its own, numbered within its request."""
    rows = table.frame if table.frame is not None else table.rows.collect()
    keys = [own for own in ("user", "request") if own in rows.columns]
    heads, lengths = id_runs(rows[keys[-1]])
    if heads.n_unique() == len(heads):  # Each request's rows are together, as they nearly always are.
        rows = rows.with_columns(item=ranges(0, lengths, np.int32))
    else:
        rows = rows.with_columns(item=pl.int_range(pl.len(), dtype=pl.Int32).over(keys))
    return replace(table, rows=rows.lazy(), frame=rows)
