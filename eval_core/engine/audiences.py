"""A table of eligibility, set against a split's items and users."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints, stable_order
from eval_core.common.ids import UNKNOWN, Vocabulary
from eval_core.engine.catalogue import catalogue_of, with_exclusions
from eval_core.errors import InputError
from eval_core.ranking.batch import Catalogue
from eval_core.ranking.eligibility import Eligibility
from eval_core.ranking.pairs import Sets
from eval_core.readers.eligibility import EligibilityTable, UserValues
from eval_core.readers.id_overlap import check_shared, examples

_SCOPE, _PROFILE = "nightrank.scope", "nightrank.profile"


def eligible_catalogue(
    table: EligibilityTable,
    span: tuple[int, int],
    declared: pl.Series | None,
    known: Sequence[pl.Series],
    further: Sequence[pl.Series] = (),
) -> Catalogue:
    """Return the catalogue of the items that some request of the span may be shown.

    Any other item of the table, of the `declared` catalogue or among the `known` ids is excluded. The `further` ids
    only get a code.
    """
    inside = table.items_during(*span)
    known = [*known, table.item_ids]
    if declared is not None:
        inside = inside.filter(Vocabulary(declared).encode(inside) != UNKNOWN)
        known.append(declared)
        if inside.is_empty():
            raise InputError(
                f"{table.name} allows no item of the catalogue. Check that the two use the same item ids."
            )
    return with_exclusions(catalogue_of([inside], [*known, *further]), known)


def refuse_nothing_allowed(table: EligibilityTable, time: int, when: str) -> None:
    if table.items_during(time, time + 1).is_empty():
        raise InputError(
            f"{table.name} allows no item at {when}. A row holds from its `from` up to, but not including, its "
            "`until`. Check those times and their zone, or choose another date."
        )


def with_eligibility(
    catalogue: Catalogue, table: EligibilityTable, user_ids: pl.Series, *, is_whole: bool = True
) -> tuple[Catalogue, dict[str, int]]:
    """Return the catalogue with what these users may be shown, and the counts of users whom no row matches.

    `is_whole` says that these are all the split's users. Only then are tables that share no user refused.
    """
    counts = dict(table.counts)
    scopes = Sets(np.array([0, 1]), np.zeros(1, dtype=np.uint32))
    audience = np.zeros(len(user_ids), dtype=np.int64)
    if table.users:
        if is_whole:
            check_shared("user", table.users.user_ids, table.users.name, Vocabulary(user_ids), "the split")
        row = pl.Series(Vocabulary(table.users.user_ids).encode(user_ids)).replace(UNKNOWN, None)
        values = table.users.values.select(pl.all().gather(row))
        counts |= _unmatched_users(values, table, table.users)
        scopes, audience = _audiences(values, table.scopes)
    code = catalogue.items.encode(table.item_ids)
    eligibility = Eligibility(table.allowed, code, scopes, Vocabulary(user_ids), audience)
    return replace(catalogue, eligibility=eligibility), counts


def by_audience(catalogue: Catalogue) -> Ints:
    """Return the users sorted by audience. Each audience is ranked apart, so a batch should hold few of them."""
    assert catalogue.eligibility
    return stable_order(catalogue.eligibility.audience_of_user)


def _unmatched_users(values: pl.DataFrame, table: EligibilityTable, users: UserValues) -> dict[str, int]:
    """Count the users and the table's values that match nothing. Raise if their spelling may be the cause."""
    is_unlisted = []
    values_without_user = 0
    for column in values:
        listed = table.scopes[column.name].drop_nulls().unique()
        is_unlisted.append(column.is_not_null() & ~column.is_in(listed.implode()))
        nobody_has = listed.filter(~listed.is_in(users.values[column.name].implode()))
        values_without_user += len(nobody_has)
        if is_unlisted[-1].any() and len(nobody_has):
            raise InputError(
                f"{table.name} and {users.name} may spell the values of '{column.name}' differently. Only the first "
                f"has {examples(nobody_has)}, and only the second has "
                f"{examples(column.filter(is_unlisted[-1]).unique())}. Spell the values alike. If they really are "
                "different values, use `where` to leave out the eligibility rows that match no user."
            )
    counts = pl.select(
        users_without_match_value=pl.any_horizontal(column.is_null() for column in values).sum(),
        users_with_unlisted_value=pl.any_horizontal(is_unlisted).sum(),
        match_values_without_user=values_without_user,
    )
    return counts.row(0, named=True)


def _audiences(values: pl.DataFrame, scopes: pl.DataFrame) -> tuple[Sets, Ints]:
    """Return the scopes of each audience, and the audience of each row of values."""
    columns = values.columns
    profiles = values.unique(maintain_order=True).with_row_index(_PROFILE)
    numbered = scopes.with_row_index(_SCOPE)
    members = [pl.DataFrame(schema={_PROFILE: pl.get_index_type(), _SCOPE: pl.get_index_type()})]
    for is_empty, alike in numbered.group_by(pl.col(columns).is_null().name.prefix("nightrank.empty.")):
        filled = [column for column, matches_all in zip(columns, is_empty, strict=True) if not matches_all]
        matched = profiles.join(alike, filled) if filled else profiles.join(alike, how="cross")
        members.append(matched[_PROFILE, _SCOPE])
    by_profile = pl.concat(members).group_by(_PROFILE).agg(pl.col(_SCOPE).sort())
    of_profile: list[tuple[int, ...]] = [()] * len(profiles)
    for profile, its_scopes in by_profile.rows():
        of_profile[profile] = tuple(its_scopes)
    numbers = {its_scopes: number for number, its_scopes in enumerate(dict.fromkeys(of_profile))}
    starts = np.cumsum([0, *map(len, numbers)])
    sets = Sets(starts, np.array([scope for its_scopes in numbers for scope in its_scopes], dtype=np.uint32))
    profile = values.join(profiles, columns, nulls_equal=True, maintain_order="left")[_PROFILE].to_numpy()
    return sets, np.array([numbers[its_scopes] for its_scopes in of_profile], dtype=np.int64)[profile]
