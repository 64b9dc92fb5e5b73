"""The files through which the steps of one date hand their work on."""

import os
import pickle
import shutil
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Generic, TypeVar

import polars as pl

from eval_core.common.user_code import UserCode
from eval_core.warehouse.runs import PER_USER, scan_parquet

Value = TypeVar("Value")
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def run(self) -> Path:
        """The run folder to be."""
        return self.folder / "run"

    def within(self) -> "Workspace":
        """Return a new workspace inside this one. Whoever may read this folder may read that one."""
        folder = Path(mkdtemp(dir=self.folder))
        folder.chmod(self.folder.stat().st_mode)
        return Workspace(folder)

    def keep_only_the_run(self) -> None:
        for entry in self.folder.iterdir():
            if entry.is_file():
                entry.unlink()
            elif entry != self.run:
                shutil.rmtree(entry)

    def per_user_file(self, table: str, name: str) -> Path:
        """Return where to write a file of a per-user table."""
        folder = self.run / PER_USER / table
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{name}.parquet"

    def per_user_files(self, table: str) -> list[Path]:
        return sorted((self.run / PER_USER / table).glob("*.parquet"))

    def scan(self, table: str) -> pl.LazyFrame:
        return scan_parquet(self.per_user_files(table))


class Shared(Generic[Value]):
    """A large value that every batch needs. Another process is sent only the path of a file, which it reads once."""

    def __init__(self, value: Value, folder: Path, code: UserCode) -> None:
        self._value: Value | None = value  # None in another process
        self._file = folder / f"{os.urandom(8).hex()}.pickle"
        self._code = code

    @property
    def value(self) -> Value:
        with _ONE_AT_A_TIME:
            return _read(self._file, self._code) if self._value is None else self._value

    def __getstate__(self) -> dict[str, Any]:
        with _ONE_AT_A_TIME:
            if self._value is not None and not self._file.exists():
                self._file.write_bytes(pickle.dumps(self._value, protocol=5))
        return vars(self) | {"_value": None}


@lru_cache(maxsize=1)
def _read(file: Path, code: UserCode) -> Any:
    code.renew()  # A worker outlives a run, and must not score with the code or the weights of an earlier one.
    return pickle.loads(file.read_bytes())
