"""Refuse two inputs whose ids do not match, which would otherwise score 0 and look like a bad model."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from eval_core.common.ids import UNKNOWN, Vocabulary, normalised
from eval_core.errors import InputError

# With this many ids that change when normalised, a match after normalising is no coincidence.
_TOO_MANY = 10


@dataclass(frozen=True)
class MatchedIds:
    """One input's distinct ids, by whether another input has them."""

    known: Vocabulary  # the other input's ids
    shared: pl.Series
    unknown: pl.Series

    @classmethod
    def of(cls, ids: pl.Series, known: Vocabulary) -> Self:
        is_known = pl.Series(known.encode(ids) != UNKNOWN)
        return cls(known, ids.filter(is_known), ids.filter(~is_known))

    def check_spelling(self, role: str, name: str, known_name: str) -> None:
        """Raise if the ids match the known ones only once zeros, case or padding are dropped."""
        known = self.known
        if self.unknown.is_empty() or _are_numbers(self.unknown, known):
            return
        unknown = self.unknown.cast(pl.String)
        # The unknown ids are mostly few, and so make the quicker set to look in.
        twins = known.normalised.filter(known.normalised.is_in(normalised(unknown).implode()))
        if twins.is_empty():
            return
        loose_matches = unknown.filter(normalised(unknown).is_in(twins.implode()))
        known_text = known.ids.cast(pl.String)
        exact_matches = self.shared.cast(pl.String)
        known_at_risk = int((known.normalised != known_text).sum())
        # Only some ids have zeros to lose. If none of those survived, it does not help that the rest match.
        if max(len(loose_matches), known_at_risk) >= _TOO_MANY:
            exact_matches = exact_matches.filter(normalised(exact_matches) != exact_matches)
        if len(loose_matches) > len(exact_matches):
            example = loose_matches.sort().head(1)
            twin = known_text.filter(known.normalised == normalised(example).item())[0]
            raise InputError(
                f"{name}: {role} ids differ from those of {known_name} only in "
                f"{_difference(twin, example.item())}: '{example.item()}' here, '{twin}' there. Ids are compared "
                "as text, so save the ids of both inputs as text, with the same spelling."
            )

    def check_shared(self, role: str, name: str, known_name: str) -> None:
        """Raise if the ids are spelled differently from the known ones, or if none is known."""
        self.check_spelling(role, name, known_name)
        if self.shared.is_empty():
            raise InputError(
                f"{name} and {known_name} share no {role}: the first has {examples(self.unknown)}, the second "
                f"{examples(self.known.ids)}. Check that both hold the same kind of {role} id, not a model's own "
                "indices."
            )


def check_spelling(role: str, ids: pl.Series, name: str, known: Vocabulary, known_name: str) -> None:
    """Match distinct ids and check their spelling. Numbers have only one, so they need no matching."""
    if not _are_numbers(ids, known):
        MatchedIds.of(ids, known).check_spelling(role, name, known_name)


def check_shared(role: str, ids: pl.Series, name: str, known: Vocabulary, known_name: str) -> None:
    """Match distinct ids, and check that some are known."""
    MatchedIds.of(ids, known).check_shared(role, name, known_name)


def _are_numbers(ids: pl.Series, known: Vocabulary) -> bool:
    return ids.dtype.is_integer() and known.ids.dtype.is_integer()


def _difference(one: str, other: str) -> str:
    """Return in what two spellings of an id differ."""
    spellings = {text.strip().lower() for text in (one, other)}
    if len(spellings) == 1:
        return "letter case or padding"
    if len({text.lstrip("0") for text in spellings}) == 1:
        return "leading zeros"
    return "the way that Unicode writes their accents"


def examples(ids: pl.Series) -> str:
    return ", ".join(f"'{example}'" for example in ids.sort().head(3)) or "none"
