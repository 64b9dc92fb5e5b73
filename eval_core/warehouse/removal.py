"""Take back a warehouse that a gate made, when its verdict turns out to be invalid."""

import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from eval_core.warehouse.runs import GATE, Runs

_STORE, _LOCK = "events.duckdb", "events.lock"


def has_warehouse(warehouse: Path) -> bool:
    return (warehouse / _STORE).exists() or (warehouse / "runs").exists()


class NewWarehouse:
    """Made before anything is written, so that it knows what was there."""

    def __init__(self, warehouse: Path) -> None:
        self._warehouse = warehouse
        self._new_folders = [folder for folder in (warehouse, *warehouse.parents) if not folder.exists()]
        self._earlier = set(warehouse.glob("*"))

    def discard(self) -> None:
        """It stays if another command has used it meanwhile."""
        if not (self._warehouse / "runs").exists():
            return
        own = [self._warehouse / name for name in ("runs", "format", "events.json", _STORE, _LOCK)]
        with FileLock(own[-1]):
            kinds = [run.facts["kind"] for run in Runs(self._warehouse).all()]
            if kinds != [GATE] or set(self._warehouse.glob("*")) - self._earlier - set(own):
                return
            shutil.rmtree(own[0])
            for file in own[1:]:
                file.unlink(missing_ok=True)
        with suppress(OSError):  # another run has put something there since
            for folder in self._new_folders:
                folder.rmdir()
