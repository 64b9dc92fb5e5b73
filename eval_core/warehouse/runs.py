"""Run folders: the record. Each is written elsewhere, committed by a rename, and then left alone."""

import datetime as dt
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from eval_core.common.files import flush, move_into_place, replacing
from eval_core.errors import InputError
from eval_core.warehouse import checksums
from eval_core.warehouse.forgotten import Forgotten, Redactor
from eval_core.warehouse.format_version import FORMAT_VERSION, check_format, record_format

PER_USER = "per_user"
WORK = "work"  # for the holder of the writer's lock; whatever it finds there was left by a kill
# A nightly run is a revision of its date's results. A gate's run holds only what that gate needed.
NIGHTLY = "nightly"
GATE = "gate"
_DATE = r"\d{4}-\d\d-\d\d"
_REVISION = r"\d{4,}"
_WITHDRAWN = " withdrawn"
_SET_ASIDE = ".damaged"
# Marks per-user rows that were found damaged, so that later commands check and name them.
_SUSPECT = "suspect"


class DamagedFileError(InputError):
    """One of the warehouse's own files cannot be read."""


def read_parquet(
    files: Path | list[Path], columns: list[str] | None = None, rows: int | None = None
) -> pl.DataFrame:
    """Read our own files, whose paths may hold characters that would otherwise make a glob or a partition."""
    try:
        return pl.read_parquet(files, columns=columns, n_rows=rows, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if "os error" in str(error) and not isinstance(error, FileNotFoundError):  # the machine's fault
            raise
        raise DamagedFileError(
            f"{files if isinstance(files, Path) else files[0].parent} is damaged ({error}). Restore it or, if it "
            "belongs to a run, withdraw the run's date with `nightrank forget --date` and evaluate that date "
            "again."
        ) from None


def scan_parquet(files: list[Path]) -> pl.LazyFrame:
    """Scan our own files, with labels as plain text however they were written."""
    return pl.scan_parquet(files, glob=False, hive_partitioning=False).cast({cs.categorical(): pl.String})


def replace_parquet(file: Path, rows: pl.DataFrame) -> None:
    with replacing(file) as draft:
        rows.write_parquet(draft)
        checksums.allow(file, draft)


def is_readable(file: Path) -> bool:
    try:
        read_parquet(file)
    except DamagedFileError:
        return False
    return True


def set_aside_if_unreadable(file: Path) -> bool:
    """Rename a file whose damage shows only when it is read, so that from now on it counts as missing."""
    if is_readable(file):
        return False
    file.rename(f"{file}{_SET_ASIDE}")
    return True


def is_whole(file: Path) -> bool:
    """Return whether a Parquet file is there, and is not cut short."""
    try:
        with file.open("rb") as stream:
            stream.seek(-4, os.SEEK_END)
            return stream.read() == b"PAR1"
    except OSError:
        return False


@dataclass(frozen=True)
class Run:
    """One committed evaluation of a date."""

    folder: Path  # runs/DATE/REVISION

    @property
    def id(self) -> str:
        return f"{self.folder.parent.name}.{self.revision}"

    @property
    def date(self) -> dt.date:
        return dt.date.fromisoformat(self.folder.parent.name)

    @property
    def revision(self) -> int:
        return int(self.folder.name)

    @cached_property
    def facts(self) -> dict[str, Any]:
        """Its row of the `runs` table. An outdated run has no data fingerprint, so it matches no inputs."""
        row = self.table("run").row(0, named=True)
        return row | {"data_fingerprint": None} if self.is_outdated else row

    @cached_property
    def damage(self) -> str | None:
        """What keeps its summaries from being read, if anything."""
        if not self.folder.is_dir():
            return f"{self.folder} is missing"
        names = {"run", "metrics"} | {file.name.partition(".")[0] for file in self.folder.glob("*.parquet*")}
        for name in sorted(names):
            file = self.folder / f"{name}.parquet"
            if not is_whole(file):
                return f"{file} is damaged or missing"
        try:
            _ = self.facts
        except DamagedFileError:
            return f"{self.folder / 'run.parquet'} is damaged"
        return None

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

    @cached_property
    def damaged_per_user_file(self) -> Path | None:
        """The first per-user file that is not as it was written. Finding out reads them all."""
        folder = self.folder / PER_USER
        if listed := checksums.read(folder):
            damaged = (
                folder / name for name, valid in listed.items() if not checksums.matches(folder / name, valid)
            )
        else:
            damaged = (file for file in sorted(folder.glob("*/*.parquet")) if not is_readable(file))
        if first := next(damaged, None):
            with suppress(OSError):  # An analyst may have no right to write.
                (folder / _SUSPECT).touch()
        return first

    @property
    def is_suspect(self) -> bool:
        """Whether its per-user files were found damaged, or were touched after their checksums. This reads none."""
        return (self.folder / PER_USER / _SUSPECT).exists() or checksums.are_stale(self.folder / PER_USER)

    @property
    def per_user_fault(self) -> str | None:
        """A sentence that names the damaged per-user file and the way out, if there is one."""
        file = self.damaged_per_user_file
        if not file:
            return None
        return (
            f"{file} is damaged or missing, so the per-user rows of run {self.id} are left out. Restore the "
            f"file, drop those rows with `nightrank prune --before {self.date + dt.timedelta(days=1)}`, or "
            f"withdraw the date with `nightrank forget --date {self.date}` and run it again."
        )

    def per_user_files(self, table: str) -> list[Path]:
        """Return the files of a table such as `values`. A run that is pruned, or has a damaged one, has none."""
        if self.damaged_per_user_file:
            return []
        return sorted((self.folder / PER_USER / table).glob("*.parquet"))

    def has_per_user(self, table: str) -> bool:
        return bool(self.per_user_files(table))

    def scan(self, table: str) -> pl.LazyFrame:
        return scan_parquet(self.per_user_files(table))


class Runs:
    """The runs of a warehouse. runs/index names every committed one, so that a lost folder is noticed."""

    def __init__(self, warehouse: Path) -> None:
        check_format(warehouse)
        self.warehouse = warehouse
        self._folder = warehouse / "runs"
        self._is_index_whole = False

    def all(self) -> list[Run]:
        """Return the runs that can be read, by date and then oldest first. This opens every one."""
        return [run for run in self.committed() if not run.damage]

    def of_date(self, date: dt.date) -> list[Run]:
        return [run for run in self.committed(date) if not run.damage]

    def current(self, date: dt.date) -> Run | None:
        """Return the run that `metrics` shows for this date. There is none if the newest is damaged."""
        newest_first = reversed(self.committed(date))
        run = next((run for run in newest_first if run.damage or run.facts["kind"] == NIGHTLY), None)
        return None if not run or run.damage else run

    def current_before(self, date: dt.date) -> Iterator[Run]:
        """Yield the current run of each earlier date, newest first. Each is opened only when its turn comes."""
        names = os.listdir(self._folder) if self._folder.is_dir() else []  # noqa: PTH208
        end = date.isoformat()
        for name in sorted(names, reverse=True):
            earlier = _as_date(name) if name < end else None
            run = self.current(earlier) if earlier else None
            if run:
                yield run

    def committed(self, date: dt.date | None = None) -> list[Run]:
        """Return the runs that are not withdrawn, damaged and missing ones too."""
        return [Run(self._folder / name) for name, is_kept in self._index(date).items() if is_kept]

    def folders(self) -> list[Run]:
        """Return whatever may hold a run's rows, stray copies too."""
        return [Run(folder) for folder in sorted(self._folder.glob("*/*")) if folder.is_dir()]

    def faults(self) -> list[str]:
        """Return a sentence for each stray folder, damaged run that none has replaced, and known damaged file."""
        committed = self.committed()
        strays = sorted({run.folder for run in self.folders()} - {run.folder for run in committed})
        suspects = (run for run in committed if (run.folder / PER_USER / _SUSPECT).exists())
        faults = [run.per_user_fault for run in suspects if run.per_user_fault]
        faults += [
            f"{folder} is not a run, and is ignored. Move it out of the warehouse." for folder in strays
        ]
        faults += [
            f"{run.damage}, so {run.date} has no results. Restore it, evaluate the date again with "
            f"`nightrank run --date {run.date}`, or withdraw it with `nightrank forget --date {run.date}`."
            for run in committed
            if run.damage and not self.current(run.date)
        ]
        return faults

    def commit(self, staged: Path, date: dt.date, tables: dict[str, pl.DataFrame]) -> Run:
        """Add the summary tables to the staged folder and move it in. The caller holds the writer's lock."""
        revision = 1 + max((int(name.partition("/")[2]) for name in self._index(date)), default=0)
        run = Run(self._folder / date.isoformat() / f"{revision:04}")
        row = Redactor(Forgotten.read(self.warehouse)).run(tables["run"].row(0, named=True))
        facts = pl.DataFrame([row], tables["run"].schema)
        tables = tables | {"run": facts.with_columns(revision=revision, format_version=FORMAT_VERSION)}
        for name, rows in tables.items():
            rows.with_columns(date=date, run_id=pl.lit(run.id)).write_parquet(staged / f"{name}.parquet")
        checksums.record(staged / PER_USER)
        record_format(self.warehouse)
        move_into_place(staged, run.folder)
        self._add_to_index(run)
        return run

    def withdraw(self, date: dt.date) -> None:
        """Delete the date's runs. Their numbers are not given again, since verdicts may name them."""
        self.write_index(withdrawn=self._index(date))
        shutil.rmtree(self._folder / date.isoformat(), ignore_errors=True)

    def write_index(self, withdrawn: Iterable[str] = ()) -> None:
        """Write the index anew, with any run that a killed writer left out of it."""
        index = self._index() | dict.fromkeys(withdrawn, False)
        if index:
            lines = [name if is_kept else name + _WITHDRAWN for name, is_kept in index.items()]
            self._replace_index("\n".join(lines) + "\n")
        self._is_index_whole = True

    def _add_to_index(self, run: Run) -> None:
        # Listing every folder once is enough, since the writer's lock keeps others from adding any.
        if self._is_index_whole:
            self._replace_index(f"{self._index_text()}{_name_in_index(run.folder)}\n")
        else:
            self.write_index()

    def _replace_index(self, text: str) -> None:
        with replacing(self._folder / "index") as draft:
            draft.write_text(text)

    def _index_text(self) -> str:
        file = self._folder / "index"
        return file.read_text(errors="replace") if file.exists() else ""

    def _index(self, date: dt.date | None = None) -> dict[str, bool]:
        """Return each DATE/REVISION that is on disk or in the index, in order, and whether it is kept."""
        pattern = f"{date or _DATE}/{_REVISION}"
        on_disk = map(_name_in_index, self._folder.glob(f"{date or '*'}/*"))
        index = {name: True for name in on_disk if re.fullmatch(pattern, name)}
        lines = re.findall(f"^({pattern})({_WITHDRAWN})?$", self._index_text(), re.MULTILINE)
        index |= {name: not withdrawn for name, withdrawn in lines}
        return {name: index[name] for name in sorted(index, key=lambda name: (name[:10], len(name), name))}


def _name_in_index(folder: Path) -> str:
    return f"{folder.parent.name}/{folder.name}"


def _as_date(name: str) -> dt.date | None:
    """Return the date that a folder is named for. A stray one has none."""
    try:
        return dt.date.fromisoformat(name) if re.fullmatch(_DATE, name) else None
    except ValueError:
        return None
