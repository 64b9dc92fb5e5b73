"""The files through which the steps of one date hand their work on."""

import os
import pickle
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from eval_core.common.user_code import look_in
from eval_core.warehouse.runs import PER_USER

Value = TypeVar("Value")
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def run(self) -> Path:
        """The run folder to be."""
        return self.folder / "run"

    def per_user_file(self, table: str, name: str) -> Path:
        (folder := self.run / PER_USER / table).mkdir(parents=True, exist_ok=True)
        return folder / f"{name}.parquet"


class Shared(Generic[Value]):
    """A large value that every batch needs. Another process is sent only the path of a file, which it reads once."""

    def __init__(self, value: Value, folder: Path, code: Path) -> None:
        """`code` is the folder of the user's own modules, whose metrics are pickled by name."""
        self._held, self._file, self._code = [value], folder / f"{os.urandom(8).hex()}.pickle", code

    @property
    def value(self) -> Value:
        with _ONE_AT_A_TIME:
            return self._held[0] if self._held else _read(self._file, self._code)

    def __getstate__(self) -> dict[str, Any]:
        with _ONE_AT_A_TIME:
            if self._held and not self._file.exists():
                self._file.write_bytes(pickle.dumps(self._held[0], protocol=5))
        return vars(self) | {"_held": []}


@lru_cache(maxsize=1)
def _read(file: Path, code: Path) -> Any:
    look_in(str(code))
    return pickle.loads(file.read_bytes())
