"""What a user may say about how a file is read. Whatever is left out is taken from the file."""

from typing import Literal

from pydantic import Field

from eval_core.common.settings import Section


class FileOptions(Section):
    columns: dict[str, str | int] = Field(
        default_factory=dict
    )  # role → name, position from 1, or "" for none
    where: str | None = None  # a SQL condition over the file's own columns
    query: str | None = None  # a SQL query of the user's, for nested files and DuckDB files
    time_format: str | None = None  # a strptime format, or an epoch unit such as "seconds"
    header: bool | None = None
    separator: str | None = Field(default=None, min_length=1, max_length=4)
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None

    @property
    def by_position(self) -> bool:
        return any(isinstance(column, int) for column in self.columns.values())
