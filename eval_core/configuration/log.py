"""The `[log]` table of the configuration."""

import datetime as dt
import json
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from eval_core.configuration import value_types
from eval_core.readers.file_options import FileOptions

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def _closure(given: object) -> str:
    """Return a weekday, a date or a range of dates as a weekday's name or as FIRST/LAST."""
    text = str(given).strip().lower()
    if text in _WEEKDAYS:
        return text
    first, _, last = text.partition("/")
    try:
        dates = [dt.date.fromisoformat(date) for date in (first, last or first)]
    except ValueError:
        raise ValueError(
            f"'{given}' is not a weekday, a date or a range of dates. Write it as \"Saturday\", 2026-12-25 or "
            '"2026-12-24/2027-01-03".'
        ) from None
    return f"{min(dates)}/{max(dates)}"


Closure = Annotated[str, BeforeValidator(_closure)]


def is_closed(closed: Iterable[Closure], day: dt.date) -> bool:
    for closure in closed:
        first, _, last = closure.partition("/")
        if closure == _WEEKDAYS[day.weekday()] or first <= str(day) <= last:
            return True
    return False


class LogOptions(FileOptions):
    """Where the log is, how to read it, and what to do when its files change."""

    path: str | list[str]
    on_overwrite: Literal["append", "replace"] | None = None  # for stored events that a changed file lacks
    overwrite_unit: Literal["file", "folder"] = "file"  # "folder" if files are rewritten under new names
    since: dt.date | None = Field(default=None, alias="from")  # the first day to fetch from a database
    refetch: value_types.Days = 3  # days before the newest stored event that are fetched again
    duplicates: Literal["drop", "keep"] | None = None  # for an event that two files hold
    closed: list[Closure] = Field(default_factory=list)  # days on which no events are expected
    max_malformed: float = Field(default=0.001, ge=0, le=1)

    @model_validator(mode="after")
    def _one_rule_for_duplicates(self) -> Self:
        if self.duplicates == "keep" and self.columns.get("id"):
            raise ValueError(
                'the `id` column already says which rows are the same event, so remove duplicates = "keep".'
            )
        return self

    @property
    def paths(self) -> list[str]:
        return [self.path] if isinstance(self.path, str) else self.path

    def reading_settings(self) -> str:
        """Return the settings that change the rows that a part gives, as JSON."""
        given = self.model_dump(include=set(FileOptions.model_fields), exclude_defaults=True)
        return json.dumps(given, sort_keys=True)
