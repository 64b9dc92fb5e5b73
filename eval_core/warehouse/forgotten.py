"""The users and log files that were forgotten, as hashes in a file that outlasts the event store."""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from eval_core import hiding
from eval_core.common.clean_ids import without_zero_fraction
from eval_core.common.files import replacing
from eval_core.errors import InputError

FILE = "forgotten.json"
REDACTED = "[forgotten]"
_SQL_SETTINGS = ("where", "query", "sql")
_MOST_TOKENS_IN_ID = 24


def user_hash(user_id: str) -> str:
    """Return the hash by which a forgotten user is known."""
    return hashlib.sha256(without_zero_fraction(user_id).encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Forgotten:
    """The users and the contents of files that must never be loaded again."""

    users: frozenset[str] = frozenset()  # each as its `user_hash`
    files: frozenset[str] = frozenset()  # each as the hash of its content

    @classmethod
    def read(cls, warehouse: Path) -> "Forgotten":
        try:
            stored = json.loads((warehouse / FILE).read_bytes())
            return cls(frozenset(stored["users"]), frozenset(stored["files"]))
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{warehouse / FILE} is damaged. Restore it. If events.duckdb is there, you can delete the file "
                "instead, since events.duckdb holds a copy."
            ) from None

    def write(self, warehouse: Path) -> None:
        if self != Forgotten.read(warehouse):
            with replacing(warehouse / FILE) as draft:
                draft.write_text(json.dumps({"users": sorted(self.users), "files": sorted(self.files)}))

    def without_users(self, rows: pl.LazyFrame, column: str) -> pl.LazyFrame:
        """Return the rows whose id in that column is not a forgotten user's."""
        if not self.users:
            return rows
        text = pl.col(column).cast(pl.String)
        ids = rows.select(text.unique().drop_nulls()).collect(engine="streaming").to_series()
        forgotten = [user_id for user_id in ids if user_hash(user_id) in self.users]
        return rows.filter(~text.is_in(forgotten).fill_null(False)) if forgotten else rows

    def named_in(self, text: str) -> set[str]:
        """Return the forgotten ids that a text may name, by hashing each short phrase in it."""
        if not self.users:
            return set()
        found: set[str] = set()
        for spelling in {text, text.replace("''", "'"), re.sub(r"\\(.)", r"\1", text)}:
            tokens = re.findall(r"\w+|\W", spelling)
            for start in range(len(tokens)):
                phrases = ("".join(tokens[start : start + size + 1]) for size in range(_MOST_TOKENS_IN_ID))
                found.update(phrase for phrase in phrases if user_hash(phrase) in self.users)
        return found


def without_ids(text: str, user_ids: Collection[str]) -> str:
    """Replace each id where it is a word of its own, and not a part of a number or a date.

    >>> without_ids("user '12' or 12.0, not u12, 0.12 or 2026-12-01", ["12"])
    "user '[forgotten]' or [forgotten], not u12, 0.12 or 2026-12-01"
    """
    if not user_ids:
        return text
    spellings = {form for user in user_ids for form in (user, repr(user)[1:-1], user.replace("'", "''"))}
    choices = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?<!\d[.:-])(?:{choices})(?:\.0+)?(?!\w|(?<=\d)[.:-]\d)", REDACTED, text)


class Redactor:
    """Takes forgotten ids, and secrets, out of the free text of runs and verdicts."""

    def __init__(self, forgotten: Forgotten) -> None:
        self._forgotten = forgotten
        self._done: dict[str, str] = {}

    def text(self, text: str) -> str:
        return self._without_ids(hiding.hide_secrets(text))

    def run(self, row: dict[str, Any]) -> dict[str, Any]:
        """Return a row of `runs` without the ids in its refusals and its SQL settings."""
        changes: dict[str, Any] = {"models": [self._model(model) for model in row["models"]]}
        stored = json.loads(row["configuration"])
        settings = self._settings(stored)
        if settings != stored:
            changes["configuration"] = json.dumps(settings)
        return row | changes

    def verdict(self, row: dict[str, Any]) -> dict[str, Any]:
        """Return a verdict without the ids in its refusal or override. Other reasons only hold figures."""
        changes = {"override": row.get("override") and self.text(row["override"])}
        if not row.get("checks"):
            changes["reasons"] = [self.text(reason) for reason in row["reasons"]]
        return row | changes

    def _model(self, model: dict[str, Any]) -> dict[str, Any]:
        cleaners = {"refused": self.text, "path": hiding.redact}
        return model | {key: clean(model[key]) for key, clean in cleaners.items() if model.get(key)}

    def _settings(self, settings: Any, key: str = "") -> Any:
        if isinstance(settings, dict):
            return {name: self._settings(value, name) for name, value in settings.items()}
        if isinstance(settings, list):
            return [self._settings(value, key) for value in settings]
        if not isinstance(settings, str):
            return settings
        # Settings hold ${NAME} and not its value, so a word that equals one is only a word.
        text = hiding.redact(settings)
        return self._without_ids(text) if key in _SQL_SETTINGS else text

    def _without_ids(self, text: str) -> str:
        if text not in self._done:
            self._done[text] = without_ids(text, self._forgotten.named_in(text))
        return self._done[text]
