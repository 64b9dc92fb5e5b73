"""The Python interface to the reward estimate: lists and impressions in, reward per request out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
import polars as pl

from eval_core.common.ids import Vocabulary
from eval_core.common.tensors import without_tensors
from eval_core.engine.catalogue import catalogue_of
from eval_core.engine.coded_split import Keys
from eval_core.engine.list_reader import ListReader
from eval_core.errors import InputError
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.ranking.matching import KeyedLists
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.seen import Seen
from eval_core.readers.file_options import FileOptions
from eval_core.readers.id_overlap import check_spelling
from eval_core.readers.impressions import check_impressions, code_impressions, refuse_merged_requests
from eval_core.readers.shuffled import curve_for
from eval_core.readers.tables.table import Table, open_table
from eval_core.stats.exposure import RewardEstimate, RewardTotals
from eval_core.stats.reweighting import PositionCurve, user_sums

_BATCH_USERS = 50_000


def estimate_reward(
    recs: object,
    impressions: object,
    k: int = 10,
    *,
    position_curve: Sequence[float] | None = None,
    columns: Mapping[str, str | int] | None = None,
) -> RewardEstimate:
    """Estimate the reward per request that a model's top k would have earned on the logged requests.

    The lists are taken as they are, with no seen items removed. Both inputs are held in memory.

    Args:
        recs: A frame or a path with `user_id`, `item_id`, and `rank` or `score`.
        impressions: A frame or a path with `user_id`, `item_id`, `position` from 1, `reward`, and `request_id` or
            `time`. `propensity`, which is 1 if it is absent, is the chance that the request showed the item at any
            position. `shuffled` is true where the request's order was random.
        k: How many items a request shows.
        position_curve: How often each position is looked at, from position 1. By default it is measured on the
            shuffled requests, and if those are too few it is 1 / log2(position + 1).
        columns: Column names that are not the usual ones, by role, such as `{"reward": "clicked"}`.

    Returns:
        A `RewardEstimate`. Where the log cannot support a value, it has only bounds, and advice.

    Raises:
        InputError: An input cannot be read or has an impossible value, or the two share no user.

    >>> import polars as pl
    >>> shown = pl.DataFrame({"user_id": range(400), "reward": [0, 1] * 200})
    >>> shown = shown.with_columns(request_id="user_id", item_id=7, position=1)
    >>> estimate_reward(shown.select("user_id", "item_id", rank=1), shown).value
    0.5
    >>> never_shown = estimate_reward(shown.select("user_id", item_id=8, rank=1), shown)
    >>> never_shown.value, never_shown.low, never_shown.high
    (None, 0.0, 1.0)
    """
    assumed = PositionCurve(k, without_tensors(position_curve))
    options = FileOptions(columns=dict(columns or {}))
    with open_table(impressions, "impressions", options, name="impressions", lenient=True) as log:
        check_impressions(log, assumed)
        rows = log.rows.collect()
        refuse_merged_requests(log.name, rows.lazy())
    chosen = curve_for(assumed, rows.lazy(), rows.lazy())
    curve = chosen.curve
    user_ids = rows["user"].unique().sort()
    users = Keys(Vocabulary(user_ids), np.append(np.arange(0, len(user_ids), _BATCH_USERS), len(user_ids)))
    with open_table(recs, "lists", options, name="recs", lenient=True) as lists:
        if "user" not in lists.roles:
            raise InputError(
                f"{lists.name} has no user column. The reward estimate needs a list for each user."
            )
        catalogue = _catalogue(lists, Vocabulary(rows["item"].unique()), log.name)
        reader = ListReader(lists, "user", users, catalogue.items, log.name)
        stored = reader.read(None)
        reader.keys_found.check_shared("user", lists.name, log.name)

    def totals(batch_rows: pl.DataFrame) -> RewardTotals:
        number = batch_rows["batch"][0]
        ids = user_ids.slice(number * _BATCH_USERS, _BATCH_USERS)
        nothing = Pairs.none(len(ids))
        batch = Batch(ids, nothing, np.empty(0), Seen.of(nothing), catalogue)
        top = KeyedLists(stored[number], "user").place(batch, top=k).top
        assert top is not None
        shown = code_impressions(batch_rows, Vocabulary(ids), catalogue.items)
        return RewardTotals.of(shown, {"recs": user_sums(shown, top, curve)}, curve.errors)

    batches = rows.with_columns(batch=users.ids.encode(rows["user"]) // _BATCH_USERS).partition_by("batch")
    estimate = reduce(add, map(totals, batches)).estimate("recs")
    dropped = log.counts.get("rows_without_id", 0) + lists.counts.get("list_rows_without_id", 0)
    return replace(estimate, rows_without_id=dropped, position_curve=chosen.table, **chosen.facts)


def _catalogue(lists: Table, shown: Vocabulary, log_name: str) -> Catalogue:
    """Listed items get codes even if they were never shown, so that their repeats are noticed."""
    listed = lists.rows.select(pl.col("item").unique().drop_nulls()).collect(engine="streaming")["item"]
    check_spelling("item", listed, lists.name, shown, log_name)
    return catalogue_of([shown.ids, listed])
