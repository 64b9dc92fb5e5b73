"""A split that the user made, from their truth, history and catalogue."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from eval_core.api.default_catalogue import with_factors_items
from eval_core.api.given_eligibility import Moment, given_eligibility
from eval_core.api.given_outcomes import given_outcomes, known_harms
from eval_core.api.options import Options
from eval_core.api.origins import KeptOrigin
from eval_core.common.plurals import counted
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.models import FactorsModel, Model, Needs, with_fallbacks
from eval_core.engine.requests import CONTEXT_EVENTS
from eval_core.engine.scoring import Plan
from eval_core.engine.scoring.plan import PASS_HISTORY
from eval_core.engine.truth import GivenSplit, Named
from eval_core.errors import InputError
from eval_core.ranking.candidates import CATALOGUE, FULL, SHOWN, SHOWN_ITEMS
from eval_core.readers.inputs import Inputs
from eval_core.readers.tables import checked
from eval_core.readers.tables.frames import as_sparse
from eval_core.readers.tables.items import item_rows
from eval_core.readers.tables.table import Kind, Table
from eval_core.tasks.baselines import BASELINES, RESERVED, baselines_for
from eval_core.tasks.given import GivenRequests
from eval_core.tasks.shard import Rules

BATCH_USERS = 25_000
_CANDIDATES = {FULL: CATALOGUE, SHOWN: SHOWN_ITEMS}


class GivenTables(KeptOrigin):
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
        eligibility: Any,
        users: Any,
        eligible_at: Moment | None,
        outcomes: Mapping[str, Any] | None,
        harms: Iterable[str],
        min_rating: float | None,
        candidates: str,
        batch_users: int | None,
        shape: tuple[int, int] | None = None,
    ) -> None:
        """`shape` is that of a truth that was a matrix, whose columns are the catalogue unless one is given."""
        if candidates not in _CANDIDATES:
            raise InputError(f"candidates cannot be {candidates!r}. Choose '{FULL}' or '{SHOWN}'.")
        if batch_users is not None and batch_users < 1:
            raise InputError(f"batch_users is {batch_users}. Make it 1 or more.")
        if candidates == SHOWN and (eligibility is not None or outcomes):
            raise InputError(
                "Shown items have no eligibility and no outcomes, so candidates='shown' takes neither. Leave "
                "`eligibility` and `outcomes` out. To judge by several labels, make a Split for each label."
            )
        if shape and catalogue is None:
            catalogue = range(shape[1])
        self._shape = shape
        self.inputs = inputs
        self.defaults = defaults
        self.has_catalogue = catalogue is not None or eligibility is not None
        repeats_count = keep_seen and seen is not None
        self.usual_baselines = ("popular", "repeat", "random") if repeats_count else ("popular", "random")
        self.possible_baselines = baselines_for(GivenRequests())
        if "seed" in truth.roles:  # A seed has no history to repeat.
            self.usual_baselines = self.possible_baselines = RESERVED
        if candidates == SHOWN:
            # What was shown was a candidate, whatever the user had seen and whatever the catalogue holds.
            keep_seen = self.has_catalogue = True
            catalogue = None
        self._batch_users = batch_users or BATCH_USERS
        self._has_loose_key = truth.has_loose_key
        outcome_rows = given_outcomes(inputs, outcomes or {})
        self._rules = Rules(
            excludes_seen=not keep_seen,
            repeats_count=keep_seen and seen is not None,
            outcomes=tuple(outcome_rows),
            harms=known_harms(harms, outcome_rows),
        )
        self._tables = GivenSplit(
            relevance=Named(truth.name, checked.relevance(truth, min_rating), truth.counts),
            history=self._read(
                seen, "pairs", "seen", lambda table: checked.whole_table(table, "user", "item", "time")
            ),
            catalogue=self._read(
                catalogue, "catalogue", "catalogue", lambda table: checked.whole_table(table, "item")
            ),
            items=self._read(items, "items", "items", item_rows),
            candidates=_CANDIDATES[candidates],
            outcomes=outcome_rows,
            eligibility=given_eligibility(inputs, eligibility, users, eligible_at),
        )

    def split_for(self, models: Sequence[Model], plan: Plan) -> CodedSplit:
        needs = Needs.of(models)
        counts_history = any(BASELINES[name].needs_history for name in needs.baselines)
        draws_by_popularity = any(sampling.kind == "popular" for sampling in plan.samplings)
        if (counts_history or draws_by_popularity) and not self._tables.history:
            raise InputError(
                "No history was given, but sampling by popularity and all baselines except `random` need one. "
                f"{PASS_HISTORY}"
            )
        for model in with_fallbacks(models):
            if self._shape and isinstance(model, FactorsModel):
                factors = model.load()
                users = len(factors.user_ids)
                items = len(factors.item_ids)
                described = f"{model.label} has {counted(users, 'user')} and {counted(items, 'item')}"
                _refuse_transposed(self._shape, (users, items), described)
        split = self.split(needs)
        return split if self.has_catalogue else with_factors_items(split, models, plan)

    def history(self) -> pl.LazyFrame:
        if not self._tables.history:
            raise InputError("This split has no history. Pass the training interactions as `seen=`.")
        return self._tables.history.rows.lazy().rename({"user": "user_id", "item": "item_id"})

    def _cut(self, needs: Needs) -> CodedSplit:
        context = CONTEXT_EVENTS if needs.contexts else 0
        rules = replace(self._rules, baselines=tuple(sorted(needs.baselines)), context=context)
        return replace(self._tables.coded(rules, self._batch_users), has_loose_key=self._has_loose_key)

    def _read(
        self, source: Any, kind: Kind, name: str, rows: Callable[[Table], pl.DataFrame]
    ) -> Named | None:
        if source is None:
            return None
        with self.inputs.open(source, kind, name) as table:
            return Named(table.name, rows(table), table.counts)


def matrix_shape(truth: Any, seen: Any) -> tuple[int, int] | None:
    """Return the users and items of a truth that is a matrix, with a row per user and a column per item."""
    truth = as_sparse(truth)
    if truth is None:
        return None
    seen = as_sparse(seen)
    if any(len(matrix.shape) != 2 for matrix in (truth, seen) if matrix is not None):
        raise InputError(
            "A sparse truth or history needs two dimensions: a row per user, and a column per item."
        )
    if seen is None:
        return truth.shape[0], truth.shape[1]
    _refuse_transposed(truth.shape, seen.shape, f"seen has shape {seen.shape}")
    return max(truth.shape[0], seen.shape[0]), max(truth.shape[1], seen.shape[1])


def _refuse_transposed(truth: tuple[int, int], other: tuple[int, int], described: str) -> None:
    if truth != other and truth == other[::-1]:
        raise InputError(
            f"truth has shape {truth}, but {described}. Transpose one of the two, so that rows are users and "
            "columns are items."
        )
