"""`Source`, a place that data is read from, and the sources that are known by the scheme of their URLs."""

import datetime as dt
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from eval_core.common.registry import register
from eval_core.hiding import redact
from eval_core.readers.sources.file import File

BY_SCHEME: dict[str, type["Source"]] = {}


@dataclass(frozen=True)
class LogFetch:
    """What one load asks of the log's source."""

    first_day: dt.date | None  # `from` under [log]
    last_day: dt.date
    first_open_day: dt.date  # earlier days are loaded, and are taken to have stayed as they were
    settings: str  # how the log is read; when these change, no day counts as loaded
    scratch: Path  # a folder that lasts as long as the load


class Source(ABC):
    """A place that data is read from. A subclass that sets `scheme = "memo"` reads every path `memo://…`.

    A source is made anew for each question about a path, so making one should cost nothing.
    """

    scheme: ClassVar[str | None] = None
    needs_query: ClassVar[bool] = False  # whether a path alone names no rows

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if scheme := vars(cls).get("scheme"):
            register(BY_SCHEME, scheme, cls, "source")

    def __init__(self, path: str, root: Path, query: str | None) -> None:
        self.path = path  # as the user wrote it; `variables.expand` fills in each ${NAME}
        self.name = redact(path)  # as it may be shown
        self.root = root  # the folder that relative paths start from
        self.query = query

    @abstractmethod
    def files(self) -> list[File]:
        """Return the files that hold the rows at the path, or none if nothing is there."""

    def log_files(self, fetch: LogFetch) -> list[File]:
        """Return the files of a log. Only those whose content is new are read."""
        return self.files()

    def matches(self) -> list[str]:
        """Return the paths that exist among those that this one names, which may be a glob."""
        return [self.path] if not self.needs_query and self.files() else []
