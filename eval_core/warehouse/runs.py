"""Run folders: the record. Each is written elsewhere, committed by a rename, and then left alone."""

import datetime as dt
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from eval_core.errors import InputError

FORMAT_VERSION = 1
PER_USER = "per_user"
WORK = "work"  # for the holder of the writer's lock; whatever it finds there was left by a kill
DRAFT = "draft.tmp"
# A nightly run is a revision of its date's results. A gate's run holds only what that gate needed.
NIGHTLY, GATE = "nightly", "gate"


def read_parquet(files: Path | list[Path], columns: list[str] | None = None) -> pl.DataFrame:
    """Our own files, whose paths may hold characters that would otherwise make a glob or a partition."""
    return pl.read_parquet(files, columns=columns, glob=False, hive_partitioning=False)


def flush(path: Path) -> None:
    """Make a file, or a folder's entries, outlast a power cut."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace_parquet(file: Path, rows: pl.DataFrame) -> None:
    """Write a file whole or not at all. The caller holds its folder's lock."""
    rows.write_parquet(draft := file.with_name(DRAFT))
    flush(draft)
    draft.replace(file)
    flush(file.parent)


@dataclass(frozen=True)
class Run:
    folder: Path  # runs/DATE/REVISION

    @property
    def id(self) -> str:
        return f"{self.folder.parent.name}.{int(self.folder.name)}"

    @property
    def date(self) -> dt.date:
        return dt.date.fromisoformat(self.folder.parent.name)

    @cached_property
    def facts(self) -> dict[str, Any]:
        """Its row of the `runs` table. An outdated run has no data fingerprint, so it matches no inputs."""
        row = self.table("run").row(0, named=True)
        return row | {"data_fingerprint": None} if self.is_outdated else row

    @property
    def is_outdated(self) -> bool:
        """Whether it rests on events that were forgotten since."""
        return (self.folder / "outdated").exists()

    def mark_outdated(self) -> None:
        (self.folder / "outdated").touch()
        flush(self.folder)

    @property
    def models(self) -> dict[str, dict[str, Any]]:
        return {model["name"]: model for model in self.facts["models"]}

    def has(self, table: str) -> bool:
        return (self.folder / f"{table}.parquet").exists()

    def table(self, name: str) -> pl.DataFrame:
        return read_parquet(self.folder / f"{name}.parquet")

    def per_user_files(self, table: str) -> list[Path]:
        """The files of `values`, `relevance` or `users`. There are none once the run is pruned."""
        return sorted((self.folder / PER_USER / table).glob("*.parquet"))

    def scan(self, table: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.per_user_files(table), glob=False, hive_partitioning=False)


class Runs:
    def __init__(self, warehouse: Path) -> None:
        self.warehouse = warehouse
        self._version_file = warehouse / "format"
        if self._version_file.is_file():
            version = self._version_file.read_text().strip()
            if version != str(FORMAT_VERSION):
                raise InputError(
                    f"{warehouse} has format {version}, and this nightrank reads up to {FORMAT_VERSION}. "
                    "Upgrade nightrank."
                )

    def all(self) -> list[Run]:
        """By date, and then oldest first."""
        return self._matching("*")

    def of_date(self, date: dt.date) -> list[Run]:
        return self._matching(date.isoformat())

    def current(self, date: dt.date) -> Run | None:
        """The run that `metrics` shows for this date."""
        return next((run for run in reversed(self.of_date(date)) if run.facts["kind"] == NIGHTLY), None)

    def commit(self, staged: Path, date: dt.date, tables: dict[str, pl.DataFrame]) -> Run:
        """Add the summary tables to the staged folder and move it in. The caller holds the writer lock."""
        revision = 1 + max((int(run.folder.name) for run in self.of_date(date)), default=0)
        run = Run(self.warehouse / "runs" / date.isoformat() / f"{revision:04}")
        tables = tables | {
            "run": tables["run"].with_columns(revision=revision, format_version=FORMAT_VERSION)
        }
        for name, rows in tables.items():
            rows.with_columns(date=date, run_id=pl.lit(run.id)).write_parquet(staged / f"{name}.parquet")
        for path in (*staged.rglob("*"), staged):
            flush(path)
        if not self._version_file.exists():
            (draft := staged.with_name("format")).write_text(f"{FORMAT_VERSION}\n")
            flush(draft)
            draft.replace(self._version_file)
        run.folder.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(run.folder)
        flush(run.folder.parent)
        return run

    def _matching(self, date: str) -> list[Run]:
        folders = (file.parent for file in (self.warehouse / "runs").glob(f"{date}/[0-9]*/run.parquet"))
        return [Run(folder) for folder in sorted(folders, key=lambda own: (own.parent.name, int(own.name)))]
