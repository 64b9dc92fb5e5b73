"""The kinds of table, and which of a source's columns fills each of a kind's roles."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from eval_core.readers.names import assign_roles, mapped_column, missing_column

Kind = Literal["lists", "relevance", "scored", "pairs", "catalogue", "items", "attributes", "impressions"]

KEYS = ("user", "request", "seed")  # the roles that say whose list a row is in
IDS = (*KEYS, "item")


@dataclass(frozen=True)
class Layout:
    roles: tuple[str, ...]
    required: tuple[str, ...]
    usual: dict[str, str] = field(default_factory=dict)  # role → its entry in `names`, if not its own
    keeps_other_columns: bool = False


_QUERIES = {"request": "request or query"}
LAYOUTS: dict[Kind, Layout] = {
    "lists": Layout(("user", "request", "seed", "item", "rank", "score"), ("item",), _QUERIES),
    "relevance": Layout(("user", "request", "item", "grade"), ("item",), _QUERIES),
    "scored": Layout(
        ("user", "request", "item", "grade", "rank", "score"),
        ("grade",),
        _QUERIES | {"item": "single item", "grade": "label", "score": "estimate"},
    ),
    "pairs": Layout(("user", "item", "time"), ("user", "item")),
    "catalogue": Layout(("item",), ("item",)),
    "items": Layout(("item", "title"), ("item",), {"item": "single item"}, keeps_other_columns=True),
    "attributes": Layout(("user",), ("user",), keeps_other_columns=True),
    "impressions": Layout(
        ("user", "item", "position", "reward", "time", "request", "propensity"),
        ("user", "item", "position", "reward"),
    ),
}


def column_roles(
    source: str, columns: list[str], kind: Kind, mapping: Mapping[str, str | int], shared: Collection[str]
) -> dict[str, str]:
    """Return the column for each role that the source has.

    The `shared` roles were named for several inputs at once, so this one may lack their columns.
    """
    layout = LAYOUTS[kind]
    if kind in ("catalogue", "items") and ("item" in shared or "item" not in mapping):
        only = columns[0] if len(columns) == 1 else mapped_column(columns, "id")
        if only and not mapped_column(columns, mapping.get("item", "item_id")):
            mapping = {**mapping, "item": only}
    optional = [role for role in layout.roles if role not in layout.required]
    names = assign_roles(
        source, columns, layout.required, optional, mapping, shared=shared, usual=layout.usual
    )
    if kind in ("relevance", "scored") and not {"user", "request"} & set(names):
        raise missing_column(source, columns, "user")
    if "seed" in names and {"user", "request"} & set(names):
        del names["seed"]  # only the context of a user's list
    names = {role: names[role] for role in layout.roles if role in names}
    if layout.keeps_other_columns:
        names |= {name: name for name in columns if name not in (*names, *names.values())}
    return names
