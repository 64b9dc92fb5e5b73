"""Refuse two inputs whose ids do not match, which would otherwise score 0 and look like a bad model."""

import polars as pl

from eval_core.common.ids import UNKNOWN, Vocabulary
from eval_core.errors import InputError

# With this many ids that change when normalised, a match after normalising is no coincidence.
_TOO_MANY = 10


def _normalised(ids: pl.Series) -> pl.Series:
    return ids.str.normalize().str.strip_chars().str.to_lowercase().str.strip_chars_start("0")


def check_spelling(role: str, ids: pl.Series, name: str, known: Vocabulary, known_name: str) -> None:
    """Refuse distinct `ids` if they match the known ones only once zeros, case or padding are dropped."""
    if ids.dtype.is_integer() and known.ids.dtype.is_integer():
        return
    is_known = pl.Series(known.encode(ids) != UNKNOWN)
    if is_known.all():
        return
    text, known_text = ids.cast(pl.String), known.ids.cast(pl.String)
    exact, others, known_normalised = text.filter(is_known), text.filter(~is_known), _normalised(known_text)
    loose = others.filter(_normalised(others).is_in(known_normalised.implode()))
    # Only some ids have zeros to lose. If none of those survived, it does not help that the rest match.
    is_systematic = max(len(loose), int((known_normalised != known_text).sum())) >= _TOO_MANY
    survivors = exact.filter(_normalised(exact) != exact) if is_systematic else exact
    if len(loose) > len(survivors):
        example = loose.sort().head(1)
        twin = known_text.filter(known_normalised == _normalised(example).item())[0]
        lost = _difference(twin, example.item())
        raise InputError(
            f"{name}: {role} ids match those of {known_name} only without {lost}: '{example.item()}' here, "
            f"'{twin}' there. Ids are compared as text, so save both sides with the ids as text, spelled alike."
        )


def _difference(one: str, other: str) -> str:
    one, other = one.strip().lower(), other.strip().lower()
    if one == other:
        return "letter case or padding"
    return (
        "leading zeros"
        if one.lstrip("0") == other.lstrip("0")
        else "the way that Unicode writes their accents"
    )


def check_shared(role: str, ids: pl.Series, name: str, known: Vocabulary, known_name: str) -> None:
    """Refuse distinct `ids` if they are spelled differently from the known ones, or if none is known."""
    check_spelling(role, ids, name, known, known_name)
    if (known.encode(ids) == UNKNOWN).all():
        raise InputError(
            f"{name} and {known_name} share no {role}: the first has {examples(ids)}, the second "
            f"{examples(known.ids)}. Check that both hold the same kind of {role} id, not a model's own indices."
        )


def examples(ids: pl.Series) -> str:
    return ", ".join(f"'{example}'" for example in ids.sort().head(3)) or "none"
