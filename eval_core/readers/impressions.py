"""Check an impressions log a chunk at a time, and code it for a batch of users."""

import numpy as np
import polars as pl

from eval_core.common.ids import UNKNOWN, Vocabulary
from eval_core.common.plurals import counted
from eval_core.errors import InputError
from eval_core.readers.tables.checked import CHUNK_ROWS, MAX_RANK, refuse_any, refuse_missing
from eval_core.readers.tables.table import Table
from eval_core.stats.reweighting import PositionCurve, Shown

# Past these, sums of squared weights overflow.
_MAX_REWARD = 1e50
_MIN_PROPENSITY = 1e-50


def check_impressions(table: Table, position_curve: PositionCurve) -> None:
    """Refuse a log that cannot be reweighted, naming the first row at fault. It may exceed memory."""
    if not {"request", "time"} & set(table.roles):
        raise InputError(
            f"{table.name} has no request id and no time, so its requests cannot be told apart. "
            "Add a request_id or a time column."
        )
    first_row = 0
    has_reward = False
    for rows in table.rows.collect_batches(chunk_size=CHUNK_ROWS):
        # Rows from before a site began to shuffle have no flag.
        refuse_missing(table, rows.drop("shuffled", strict=False), first_row)
        for role, is_sound, cause in _rules(position_curve):
            if role in rows.columns:
                is_bad = rows.select(pl.col(role).cast(pl.Float64)).select(~is_sound).to_series()
                refuse_any(table, is_bad, cause, first_row)
        has_reward |= bool((rows["reward"] > 0).any())
        first_row += len(rows)
    if not has_reward:
        raise InputError(
            f"{table.name} has no reward above 0. Check that clicks were joined to what was shown."
        )


def refuse_merged_requests(name: str, rows: pl.LazyFrame) -> None:
    """Raise if a request id was used again: one of its positions holds other items at other times."""
    if not {"request", "time"} <= set(rows.collect_schema()):
        return
    key = ["user", "request"]
    has_several_times = pl.col("time").min() < pl.col("time").max()
    has_several_items = pl.col("item").min() != pl.col("item").max()
    lasting = rows.group_by(key).agg(is_lasting=has_several_times).filter("is_lasting").select(key)
    lasting_requests = lasting.collect(engine="streaming")
    if lasting_requests.is_empty():
        return
    slots = rows.join(lasting_requests.lazy(), key, "semi").group_by(*key, "position")
    refilled = slots.agg(is_refilled=has_several_times & has_several_items).filter("is_refilled")
    example = refilled.head(1).collect(engine="streaming")
    if not example.is_empty():
        user, request, position, _ = example.row(0)
        raise InputError(
            f"{name}: the request '{request}' of the user '{user}' shows different items at position {position} at "
            "different times, so its id stands for several requests. Make the ids unique, or tell requests apart "
            'by their time with columns = { request = "" }.'
        )


def _rules(position_curve: PositionCurve) -> list[tuple[str, pl.Expr, str]]:
    """Return each rule as its role, the condition that a value must meet, and the message if not."""
    position = pl.col("position")
    rules = [
        (
            "position",
            position.is_between(1, MAX_RANK) & (position == position.floor()),
            f"the position is not a whole number from 1 to {MAX_RANK:,}. If positions count from 0, add 1.",
        ),
        (
            "reward",
            pl.col("reward").is_between(0, _MAX_REWARD),
            f"the reward is negative, infinite or above {_MAX_REWARD:g}. Use 0 where nothing was earned.",
        ),
        (
            "propensity",
            pl.col("propensity").is_between(_MIN_PROPENSITY, 1),
            "the propensity must be above 0 and at most 1. Log the chance that the item was shown.",
        ),
        (
            "shuffled",
            pl.col("shuffled").fill_nan(None).is_in([0.0, 1.0]),
            'shuffled must be true or false. If the column means something else, set columns = { shuffled = "" }.',
        ),
    ]
    if position_curve.curve is not None:
        cause = (
            f"the position is beyond position_curve, which has {counted(len(position_curve.curve), 'value')}. "
            "Lengthen the curve."
        )
        rules.append(("position", position <= len(position_curve.curve), cause))
    return rules


def code_impressions(rows: pl.DataFrame, users: Vocabulary, items: Vocabulary) -> Shown:
    """Return the checked rows of these users, in integer codes.

    Without request ids, a user's rows of one time are a request. A propensity is the chance of being shown
    at all, so an item counts once per request, at its best position.
    """
    shown = (
        rows.with_columns(
            user=users.encode(rows["user"]),
            request="request" if "request" in rows.columns else "time",
            propensity="propensity" if "propensity" in rows.columns else 1.0,
        )
        .filter(pl.col("user") != UNKNOWN)
        .cast({"position": pl.Int64, "reward": pl.Float64, "propensity": pl.Float64})
    )
    impression = ["user", "request", "item"]
    once = shown
    if len(shown) and shown.n_unique(impression) < len(shown):
        best_first = shown.sort("position", "reward", "propensity", descending=[False, True, True])
        once = best_first.unique(impression, keep="first")
    requesters = once.select("user", "request").unique()["user"].to_numpy()
    return Shown(
        user=once["user"].to_numpy(),
        item=items.encode(once["item"]),
        position=once["position"].to_numpy(),
        reward=once["reward"].to_numpy(),
        propensity=once["propensity"].to_numpy(),
        requests=np.bincount(requesters, minlength=len(users)),
        repeated_rows=len(shown) - len(once),
        user_ids=users.ids,
    )
