"""The only changes ever made to committed runs and verdicts: dropping per-user rows, and erasing users."""

import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from eval_core.common.clean_ids import without_zero_fractions
from eval_core.common.files import DRAFTS
from eval_core.metrics.segments import LEAST_USERS
from eval_core.warehouse.forgotten import Redactor
from eval_core.warehouse.runs import PER_USER, WORK, DamagedFileError, Run, read_parquet, replace_parquet
from eval_core.warehouse.verdict_files import Verdicts


def clear_leftovers(warehouse: Path) -> None:
    """Remove what killed commands left. The caller holds the writer's lock."""
    shutil.rmtree(warehouse / WORK, ignore_errors=True)
    for pattern in (DRAFTS, "draft.tmp"):
        for draft in (warehouse / "runs").rglob(pattern):
            draft.unlink()


def drop_per_user_rows(run: Run, warehouse: Path) -> bool:
    """Remove them by a rename, so that no kill leaves a run with some of its users. False if it had none."""
    if not (run.folder / PER_USER).exists():
        return False
    (run.folder / PER_USER).rename(warehouse / WORK)
    shutil.rmtree(warehouse / WORK)
    return True


def files_with_users(run: Run, user_ids: Collection[str]) -> list[Path]:
    """Return the run's per-user files that hold any of these users, or the one that is too damaged to tell."""
    if run.damaged_per_user_file:
        return [run.damaged_per_user_file]
    files = sorted((run.folder / PER_USER).rglob("*.parquet"))
    return [file for file in files if _holds_any(file, user_ids)]


def erase_from_run(run: Run, user_ids: Collection[str], redactor: Redactor, warehouse: Path) -> list[str]:
    """Erase users from a run. Returns a note if damage cost it all its per-user rows."""
    try:
        if run.damaged_per_user_file:
            raise DamagedFileError(f"{run.damaged_per_user_file} is damaged or missing.")
        for file in files_with_users(run, user_ids):
            run.mark_outdated()
            replace_parquet(file, read_parquet(file).filter(~_is_among(user_ids)))
        notes = []
    except DamagedFileError as error:
        run.mark_outdated()
        drop_per_user_rows(run, warehouse)
        notes = [f"{error} All per-user rows of that run were dropped. Run its date again to get them back."]
    if run.is_outdated:
        _drop_small_segments(run)
    _update(run.folder / "run.parquet", redactor.run)
    return notes


def erase_from_verdicts(verdicts: Verdicts, redactor: Redactor) -> None:
    with verdicts.lock:
        for draft in verdicts.folder.glob("*.tmp"):
            draft.unlink()
        for file in verdicts.files():
            _update(file, redactor.verdict)


def _holds_any(file: Path, user_ids: Collection[str]) -> bool:
    if "user_id" not in read_parquet(file, rows=0).columns:
        return False
    return bool(read_parquet(file, ["user_id"]).select(_is_among(user_ids).any()).item())


def _is_among(user_ids: Collection[str]) -> pl.Expr:
    ids = without_zero_fractions(pl.col("user_id").cast(pl.String))
    return ids.is_in(list(user_ids)).fill_null(False)


def _drop_small_segments(run: Run) -> None:
    """Drop every small segment, since a pruned run no longer says which segments a user was in."""
    is_small = (pl.col("segment") != "all") & (pl.col("users") < LEAST_USERS)
    for file in run.folder.glob("*.parquet"):
        with suppress(DamagedFileError):
            rows = read_parquet(file)
            if {"segment", "users"} <= set(rows.columns) and not rows.filter(is_small).is_empty():
                replace_parquet(file, rows.remove(is_small))


def _update(file: Path, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    """Change a file of one row. Publishing names it if it is damaged."""
    with suppress(DamagedFileError):
        stored = read_parquet(file)
        row = stored.row(0, named=True)
        changed = change(row)
        if changed != row:
            replace_parquet(file, pl.DataFrame([changed], stored.schema))
