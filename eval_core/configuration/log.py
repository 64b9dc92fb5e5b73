"""The `[log]` table of the configuration."""

import json
from typing import Literal, Self

from pydantic import Field, model_validator

from eval_core.readers.options import FileOptions


class LogOptions(FileOptions):
    path: str | list[str]
    on_overwrite: Literal["append", "replace"] | None = None  # for stored events that a changed file lacks
    overwrite_unit: Literal["file", "folder"] = (
        "file"  # "folder" where partitions are rewritten under new names
    )
    duplicates: Literal["drop", "keep"] | None = None  # for an event that two files hold
    max_malformed: float = Field(default=0.001, ge=0, le=1)

    @model_validator(mode="after")
    def _one_rule_for_duplicates(self) -> Self:
        if self.duplicates == "keep" and self.columns.get("id"):
            raise ValueError('the `id` column says which rows are one event, so remove duplicates = "keep"')
        return self

    @property
    def paths(self) -> list[str]:
        return [self.path] if isinstance(self.path, str) else self.path

    def reading_settings(self) -> str:
        """The settings that change the rows that a part gives, as JSON."""
        given = self.model_dump(include=set(FileOptions.model_fields), exclude_defaults=True)
        return json.dumps(given, sort_keys=True)
