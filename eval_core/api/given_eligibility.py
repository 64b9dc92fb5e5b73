"""The `eligibility` of a split that the user made, whose requests all have one time."""

import datetime as dt
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from eval_core.common.dates import microseconds
from eval_core.common.spelling import mapped_column
from eval_core.engine.audiences import refuse_nothing_allowed
from eval_core.errors import InputError
from eval_core.ranking.eligibility import EARLIEST, LATEST
from eval_core.readers.eligibility import EligibilityTable, further_columns, read_eligibility
from eval_core.readers.inputs import Input, Inputs
from eval_core.readers.tables.layouts import PERIOD

Moment = dt.datetime | dt.date | str


def given_eligibility(
    inputs: Inputs, eligibility: Any, users: Any, eligible_at: Moment | None
) -> EligibilityTable | None:
    """Return the rows that hold at the requests' time. The columns that `users` has too are matched."""
    if eligibility is None:
        if users is not None or eligible_at is not None:
            raise InputError(
                "`users` and `eligible_at` have no effect without `eligibility`. Pass `eligibility`, or leave them out."
            )
        return None
    with ExitStack() as stack:
        table = stack.enter_context(inputs.open(eligibility, "eligibility", "eligibility"))
        attributes = None if users is None else stack.enter_context(inputs.open(users, "attributes", "users"))
        match = [
            name for name in further_columns(table) if attributes and mapped_column(attributes.roles, name)
        ]
        if attributes and not match:
            raise InputError(
                f"{attributes.name} and {table.name} share no column to match. Give both tables a column of the "
                "same name, such as country, in which each user has one value."
            )
        if eligible_at is None and set(PERIOD) & set(table.roles):
            raise InputError(
                f"{table.name} has a `from` or `until` column, but nothing says when the requests were made. "
                "Give the time of the requests as `eligible_at`."
            )
        time = 0 if eligible_at is None else microseconds(_in_utc(eligible_at))
        where = eligibility.options.where if isinstance(eligibility, Input) else None
        stock = read_eligibility(table, match, attributes, (time, time + 1), where)
    refuse_nothing_allowed(stock, time, str(eligible_at))
    rows = len(stock.allowed.start)
    at_any_time = stock.allowed._replace(start=np.full(rows, EARLIEST), end=np.full(rows, LATEST))
    return replace(stock, allowed=at_any_time)


def _in_utc(given: Moment) -> dt.datetime:
    """Return a time without its zone. One that has none is in UTC, and a date is its midnight."""
    try:
        moment = given if isinstance(given, dt.datetime) else dt.datetime.fromisoformat(str(given))
    except ValueError:
        raise InputError(
            f"eligible_at cannot be {given!r}. Write it like 2026-03-01 or 2026-03-01T04:00:00Z."
        ) from None
    return moment.astimezone(dt.UTC).replace(tzinfo=None) if moment.tzinfo else moment
