"""The `[log]` table of the configuration."""

from typing import Literal

from pydantic import Field

from eval_core.readers.options import FileOptions


class LogOptions(FileOptions):
    path: str | list[str]
    on_overwrite: Literal["append", "replace"] | None = None
    max_malformed: float = Field(default=0.001, ge=0, le=1)
