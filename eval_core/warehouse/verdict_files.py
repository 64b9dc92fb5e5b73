"""Verdicts as they were issued: one Parquet file each, committed by a rename."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock

from eval_core.warehouse.forgotten import Forgotten, Redactor
from eval_core.warehouse.runs import replace_parquet

_FIGURES = {"users": pl.Int64} | dict.fromkeys(
    ("candidate", "baseline", "change", "change_low", "change_high", "low", "high"), pl.Float64
)
_CHECK = pl.Struct({"label": pl.String, "margin": pl.Float64, "use": pl.String} | _FIGURES)
_LEAK_DAY = pl.Struct({"day": pl.Int64, "pairs": pl.Int64, "hits": pl.Float64, "expected": pl.Float64})
_LEAK = pl.Struct({"whose": pl.String, "z": pl.Float64, "ratio": pl.Float64, "days": pl.List(_LEAK_DAY)})
_FRESH_CHECK = pl.Struct(
    {"name": pl.String} | dict.fromkeys(("judged", "fresh", "limit"), pl.Float64) | {"passed": pl.Boolean}
)
_OF_MODEL = {
    "path": pl.String,
    "trained_until": pl.Datetime("us"),
    "fingerprint": pl.String,
    "run_id": pl.String,
}
_SCHEMA: dict[str, Any] = {
    "verdict_id": pl.String,
    "issued_at": pl.Datetime("us"),
    "date": pl.Date,
    "model": pl.String,
    "baseline": pl.String,
    "reference": pl.String,
    "verdict": pl.String,
    "may_ship": pl.Boolean,
    "override": pl.String,
    "reasons": pl.List(pl.String),
    "checks": pl.List(_CHECK),
    "windows": pl.List(pl.Struct({"date": pl.Date} | _FIGURES)),
    "leaks": pl.List(_LEAK),
    "windows_needed": pl.Int64,
    "margin_supported": pl.Float64,
    "users_needed": pl.Int64,
    **{
        f"{role}_{fact}": dtype
        for role in ("model", "baseline", "reference")
        for fact, dtype in _OF_MODEL.items()
    },
    "data_fingerprint": pl.String,
    "fresh_path": pl.String,
    "fresh_fingerprint": pl.String,
    "fresh_checks": pl.List(_FRESH_CHECK),
    "mlflow_run": pl.String,
    "rules": pl.String,
}


class Verdicts:
    """The verdicts of a warehouse."""

    def __init__(self, warehouse: Path) -> None:
        self.folder = warehouse / "verdicts"
        # Not the writer's lock: a verdict on bad input should not wait for a night's run.
        self.lock = FileLock(warehouse / "verdicts.lock")

    def files(self) -> list[Path]:
        """Return the files, oldest first."""
        return sorted(self.folder.glob("*.parquet"))

    def add(self, row: Mapping[str, Any]) -> None:
        with self.lock:
            row = Redactor(Forgotten.read(self.folder.parent)).verdict(dict(row))
            replace_parquet(self.folder / f"{row['verdict_id']}.parquet", pl.DataFrame([row], _SCHEMA))

    def holds(self, verdict_id: str) -> bool:
        return (self.folder / f"{verdict_id}.parquet").exists()
