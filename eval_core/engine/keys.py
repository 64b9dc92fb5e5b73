"""Whose lists a table holds: those of users, of requests or of seed items."""

from collections.abc import Sequence

import polars as pl

from eval_core.common.ids import UNKNOWN
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.list_reader import ListReader
from eval_core.errors import InputError
from eval_core.readers.id_overlap import examples
from eval_core.readers.tables.layouts import KEYS
from eval_core.readers.tables.table import Table

_FORMS = {"user": "lists by user", "request": "lists by request", "seed": "a neighbours table"}


def key_roles(table: Table, split: CodedSplit) -> tuple[str, str | None]:
    """Return the split's role that the lists belong to, and the table's column for it."""
    given = [role for role in KEYS if role in table.roles]
    if not given:
        return "nobody", None
    possible = {*split.keys, "seed"} & {*split.task.keys}
    allowed = [role for role in ("request", "user", "seed") if role in possible]
    if table.is_dictionary:
        given = [_role_of_keys(table, split, allowed)]
    role = next((role for role in allowed if role in given), None)
    if role is None and len(allowed) == 1 and "seed" not in (*given, *allowed):
        if table.has_loose_key or split.has_loose_key:
            return allowed[0], given[0]
        raise InputError(
            f"{table.name} has lists by {given[0]} ('{table.names[given[0]]}'), but {split.name} has no {given[0]} "
            "column. Give both sides the same key column, or name that column with `columns`."
        )
    if role is None:
        raise wrong_form(table.name, _FORMS[given[-1]], split)
    if role == "request" and split.requests_need_user and "user" not in given:
        raise InputError(
            f"{table.name} has no user column, but several users of {split.name} share a request id. "
            "Add the user column to the lists."
        )
    if role == "user" and "request" in given:
        requests = table.rows.group_by("user").agg(pl.col("request").n_unique()).filter(pl.col("request") > 1)
        first = requests.head(1).collect(engine="streaming")
        if len(first):
            user, count = first.row(0)
            raise InputError(
                f"{table.name}: the user '{user}' has {count} lists, one for each '{table.names['request']}', but "
                f"{split.name} has one request per user. Give both sides a request id, or choose another task."
            )
    return role, "user" if table.is_dictionary else role


def _role_of_keys(table: Table, split: CodedSplit, allowed: Sequence[str]) -> str:
    """Return the one role whose ids a dictionary's keys can be."""
    if len(allowed) == 1:
        return allowed[0]
    keys = table.rows.select(pl.col("user").unique()).collect()["user"]
    known = {role: split.catalogue.items if role == "seed" else split.keys[role].ids for role in allowed}
    fitting = [role for role, ids in known.items() if (ids.encode(keys) != UNKNOWN).any()]
    if len(fitting) > 1:
        raise InputError(
            f"{table.name} is a dictionary, which could be {' or '.join(_FORMS[role] for role in fitting)}. "
            "Give a table or a TopK instead, so that a column or argument name says what the keys are."
        )
    return (fitting or allowed)[0]


def check_keys(reader: ListReader, role: str, name: str, split: CodedSplit) -> None:
    """Raise if the lists that were read have the keys of another split, or spell them otherwise."""
    unknown_keys = reader.unknown_keys
    if not len(unknown_keys):
        return
    advice = split.task.where_request_ids_come_from
    if role == "request" and advice and not reader.has_list.any():
        raise InputError(
            f"{name} has no request of {split.name}. Its request ids include {examples(unknown_keys)}. {advice}"
        )
    reader.keys_found.check_shared("item" if role == "seed" else role, name, split.name)


def wrong_form(name: str, form: str, split: CodedSplit) -> InputError:
    return InputError(
        f"{name} is given as {form}, but the task '{split.task.name}' takes {split.task.forms}. "
        "Give the model in one of those forms, or set another `task` under [evaluation]."
    )
