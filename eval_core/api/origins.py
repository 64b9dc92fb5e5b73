"""The two places that a `Split` comes from: the user's own tables, and a configuration's log."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.arrays import ranges
from eval_core.common.ids import id_runs
from eval_core.engine.models import Model
from eval_core.engine.requests import CONTEXT_EVENTS
from eval_core.engine.split import CodedSplit
from eval_core.engine.truth import Named, OwnSplit
from eval_core.errors import InputError
from eval_core.readers.inputs import Inputs
from eval_core.readers.tables import checked
from eval_core.readers.tables.items import item_rows
from eval_core.readers.tables.table import Table
from eval_core.tasks.shard import Rules

BATCH_USERS = 25_000


@dataclass
class Origin(ABC):
    inputs: Inputs
    defaults: dict[str, Any]  # of the keywords of `compare`
    baselines: tuple[str, ...]  # the usual ones
    possible_baselines: tuple[str, ...]
    has_catalogue: bool
    models: Mapping[str, Any] = field(default_factory=dict)  # those that it knows by name

    @abstractmethod
    def cut(self, baselines: Collection[str], *, contexts: bool) -> CodedSplit:
        """Return the split, with what these baselines need and, for functions of requests, with contexts."""

    @abstractmethod
    def history(self) -> pl.LazyFrame: ...

    def needs_contexts(self, name: str) -> bool:
        return False

    def read(self, name: str, split: CodedSplit, folder: Path) -> Model:
        """Return one of `models`."""
        raise NotImplementedError

    def labels(self, split: CodedSplit) -> pl.DataFrame | None:
        """Return each user's segments, if it knows more than their activity."""
        return None


class OwnTables(Origin):
    def __init__(
        self, inputs: Inputs, truth: Table, defaults: dict[str, Any], options: dict[str, Any]
    ) -> None:
        if options["candidates"] not in ("full", "shown"):
            raise InputError(f"candidates cannot be {options['candidates']!r}. Choose 'full' or 'shown'.")
        if (size := options["batch_users"]) is not None and size < 1:
            raise InputError(f"batch_users is {size}. Make it 1 or more.")
        self._batch_users, only_shown = size or BATCH_USERS, options["candidates"] == "shown"
        rows = checked.relevance(
            truth if "item" in truth.roles else with_row_items(truth), options["min_rating"]
        )
        named: dict[str, Named] = {}
        for key, kind, roles in (
            ("seen", "pairs", ("user", "item", "time")),
            ("catalogue", "catalogue", ("item",)),
            ("items", "items", ()),
        ):
            if options[key] is not None:
                with inputs.open(options[key], kind, key) as table:  # type: ignore[arg-type]
                    named[key] = Named(
                        table.name, checked.whole_table(table, *roles) if roles else item_rows(table)
                    )
        # What was shown was a candidate, whatever the user had seen and whatever the catalogue holds.
        self._tables = OwnSplit(
            Named(truth.name, rows),
            named.get("seen"),
            None if only_shown else named.get("catalogue"),
            named.get("items"),
        )
        keeps = options["keep_seen"] or only_shown
        self._rules = Rules(
            excludes_seen=not keeps, repeats_count=keeps and "seen" in named, only_shown=only_shown
        )
        usual = ("popular", *["repeat"] * (self._rules.repeats_count and not only_shown), "random")
        super().__init__(
            inputs, defaults, usual, ("popular", "repeat", "random"), "catalogue" in named or only_shown
        )

    def cut(self, baselines: Collection[str], *, contexts: bool) -> CodedSplit:
        return self._tables.coded(
            replace(self._rules, baselines=tuple(baselines), context=CONTEXT_EVENTS * contexts),
            self._batch_users,
        )

    def history(self) -> pl.LazyFrame:
        if not self._tables.history:
            raise InputError("This split has no history. Pass the training interactions as `seen=`.")
        return self._tables.history.rows.lazy().rename({"user": "user_id", "item": "item_id"})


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
