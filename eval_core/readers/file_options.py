"""The settings for reading one input."""

from typing import Literal

from pydantic import Field, field_validator

from eval_core.common.dates import zone_name
from eval_core.common.settings import Section
from eval_core.common.tensors import without_tensors

LiftUnit = Literal["share", "percent", "ratio"]  # how a table of experiments writes its lifts


class FileOptions(Section):
    """How to read a file. A setting that is left out is detected, if the file leaves no doubt."""

    # Role → name, position from 1, or "" for none.
    columns: dict[str, str | int] = Field(default_factory=dict)
    where: str | None = None  # a SQL condition over the file's own columns
    query: str | None = None  # a SQL query of the user's, for nested files and DuckDB files
    time_format: str | None = None  # a strptime format, or an epoch unit such as "seconds"
    timezone: str | None = None  # of times that carry none, if it is not the zone of the days
    sheet: str | None = Field(default=None, min_length=1)  # of a workbook
    header: bool | None = None
    separator: str | None = Field(default=None, min_length=1, max_length=4)
    list_separator: str | None = Field(default=None, min_length=1)  # between the items of one cell
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    # The values that stand for no id, in place of the usual markers.
    missing_ids: list[str | int] | None = None
    unused: list[str] = Field(default_factory=list)  # columns that the reader should ignore

    @field_validator("missing_ids", mode="before")
    @classmethod
    def _take_tensors(cls, ids: object) -> object:
        return without_tensors(ids)

    @field_validator("timezone")
    @classmethod
    def _refuse_unknown_zone(cls, zone: str | None) -> str | None:
        return zone and zone_name(zone)

    @property
    def by_position(self) -> bool:
        return any(isinstance(column, int) for column in self.columns.values())
