"""The kinds of table, and which of an input's columns fills each of a kind's roles."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from eval_core.common.spelling import mapped_column, normalised_name
from eval_core.errors import InputError
from eval_core.readers.column_names import USUAL_NAMES, assign_roles, missing_column, usual_columns
from eval_core.readers.file_options import FileOptions
from eval_core.readers.tables.raw import POSITION, RawTable

Kind = Literal[
    "lists",
    "relevance",
    "scored",
    "pairs",
    "catalogue",
    "items",
    "attributes",
    "impressions",
    "eligibility",
    "experiments",
]

KEYS = ("user", "request", "seed")  # the roles that say whose list a row is in
IDS = (*KEYS, "item")
PERIOD = ("from", "until")
EXPERIMENT_NAMES = ("experiment", "control", "treatment", "kpi")
LIFTS = ("lift", "ci_low", "ci_high")
EXPERIMENT_ROLES = (*EXPERIMENT_NAMES, "start", *LIFTS)
# By role, the column's name in the tables that nightrank writes.
ID_COLUMNS = {"user": "user_id", "request": "request_id", "seed": "seed_item_id", "item": "item_id"}


@dataclass(frozen=True)
class Layout:
    """The roles of one kind of table."""

    roles: tuple[str, ...]
    required: tuple[str, ...]
    usual: dict[str, str] = field(default_factory=dict)  # role → its entry in `names`, if not its own
    keeps_other_columns: bool = False  # as attributes
    has_rivals: bool = False  # whether a column without a role can stop the work


_QUERIES = {"request": "request or query"}
LAYOUTS: dict[Kind, Layout] = {
    "lists": Layout((*KEYS, "item", "rank", "score"), ("item",), _QUERIES, has_rivals=True),
    "relevance": Layout((*KEYS, "item", "grade"), ("item",), _QUERIES, has_rivals=True),
    "scored": Layout(
        ("user", "request", "item", "grade", "rank", "score"),
        ("grade",),
        _QUERIES | {"item": "single item", "grade": "label", "score": "estimate"},
        has_rivals=True,
    ),
    "pairs": Layout(("user", "item", "time"), ("user", "item")),
    "catalogue": Layout(("item",), ("item",), has_rivals=True),
    "eligibility": Layout(
        ("item", *PERIOD, "title"), ("item",), {"item": "single item"}, keeps_other_columns=True
    ),
    "items": Layout(("item", "title"), ("item",), {"item": "single item"}, keeps_other_columns=True),
    "attributes": Layout(("user",), ("user",), keeps_other_columns=True),
    "impressions": Layout(
        ("user", "item", "position", "reward", "time", "request", "propensity", "shuffled"),
        ("user", "item", "position", "reward"),
    ),
    "experiments": Layout(EXPERIMENT_ROLES, EXPERIMENT_ROLES),
}
ROLES = frozenset(role for layout in LAYOUTS.values() for role in layout.roles)


def raw_roles(
    raw: RawTable, kind: Kind, mapping: Mapping[str, str | int], shared: Collection[str]
) -> tuple[dict[str, str], list[str]]:
    """Return the column of each role that the raw table has, and the roles that the user named or waived."""
    columns = [name for name in raw.fields if name != POSITION]
    mapping = {
        role: wanted
        for role, wanted in mapping.items()
        if role not in shared or isinstance(wanted, str) or _takes_position(raw, kind, role, wanted)
    }
    # To waive a role that only other kinds have changes nothing.
    foreign_roles = ROLES - set(LAYOUTS[kind].roles)
    mapping = {role: wanted for role, wanted in mapping.items() if wanted != "" or role not in foreign_roles}
    listed = [dtype.inner for dtype in raw.schema.dtypes() if isinstance(dtype, pl.List)]
    listed_fields = [field.name for dtype in listed if isinstance(dtype, pl.Struct) for field in dtype.fields]
    in_structs = [role for role in ("rank", "score", "grade") if mapping.get(role) in listed_fields]
    names = column_roles(raw.name, columns, kind, mapping, [*shared, *in_structs])
    named = [role for role in names if role in mapping and mapped_column(columns, mapping[role])]
    waived = [role for role, wanted in mapping.items() if wanted == ""]
    if POSITION in raw.fields:
        names["rank"] = POSITION
    return names, [*named, *in_structs, *waived]


def needed_columns(
    kind: Kind, options: FileOptions, shared: Collection[str], present: list[str]
) -> list[str]:
    """Return the columns that may get a role or stop the work, or all where their names cannot tell."""
    if LAYOUTS[kind].has_rivals or options.by_position:
        return present
    try:
        return list(column_roles("", present, kind, options.columns, shared).values())
    except InputError:
        return present


def column_roles(
    input_name: str, columns: list[str], kind: Kind, mapping: Mapping[str, str | int], shared: Collection[str]
) -> dict[str, str]:
    """Return the column of each role that the input has.

    The `shared` roles were named for several inputs at once, so this one may lack their columns.
    """
    layout = LAYOUTS[kind]
    if kind in ("catalogue", "items", "eligibility") and ("item" in shared or "item" not in mapping):
        only_id = columns[0] if len(columns) == 1 else mapped_column(columns, "id")
        if only_id and not mapped_column(columns, mapping.get("item", "item_id")):
            mapping = {**mapping, "item": only_id}
    optional = [role for role in layout.roles if role not in layout.required]
    names = assign_roles(
        input_name, columns, layout.required, optional, mapping, shared=shared, usual=layout.usual
    )
    if kind in ("relevance", "scored") and not set(KEYS) & set(names):
        raise missing_column(
            input_name, columns, "user", other_roles=[key for key in KEYS[1:] if key in optional]
        )
    if "seed" in names and {"user", "request"} & set(names):
        del names["seed"]  # only the context of a user's list
    names = {role: names[role] for role in layout.roles if role in names}
    if layout.keeps_other_columns:
        names |= {name: name for name in columns if name not in (*names, *names.values())}
    return names


def _takes_position(raw: RawTable, kind: Kind, role: str, position: int) -> bool:
    """Return whether a position that was given for all inputs applies. It never overrules usual names."""
    columns = list(raw.fields)
    column = mapped_column(columns, position)
    if usual := usual_columns(columns, LAYOUTS[kind].usual.get(role, role)):
        return usual == [column]
    return not raw.standard and normalised_name(column or "") not in USUAL_NAMES
