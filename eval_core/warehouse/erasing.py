"""The only changes ever made to committed runs and verdicts: dropping per-user rows, and erasing a user."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

import polars as pl

from eval_core.warehouse.runs import DRAFT, PER_USER, WORK, Run, read_parquet, replace_parquet
from eval_core.warehouse.verdicts import Verdicts

_FORGOTTEN = "[forgotten]"
_SQL_SETTINGS = ("where", "query", "sql")


def clear_leftovers(warehouse: Path) -> None:
    """What killed commands left. The caller holds the writer's lock."""
    shutil.rmtree(warehouse / WORK, ignore_errors=True)
    for draft in (warehouse / "runs").rglob(DRAFT):
        draft.unlink()


def drop_per_user_rows(run: Run, warehouse: Path) -> bool:
    """They leave by a rename, so that no kill leaves a run with some of its users. False if it had none."""
    if not (run.folder / PER_USER).exists():
        return False
    (run.folder / PER_USER).rename(warehouse / WORK)
    shutil.rmtree(warehouse / WORK)
    return True


def erase_from_run(run: Run, user_id: str) -> None:
    is_user = pl.col("user_id").cast(pl.String) == user_id
    for file in sorted((run.folder / PER_USER).rglob("*.parquet")):
        if read_parquet(file, columns=["user_id"]).select(is_user.any()).item():
            run.mark_outdated()
            replace_parquet(file, read_parquet(file).filter(~is_user))
    mention, row = _mention_of(user_id), run.table("run").row(0, named=True)
    models = [
        model | {"refused": model["refused"] and mention.sub(_FORGOTTEN, model["refused"])}
        for model in row["models"]
    ]
    changes: dict[str, Any] = {"models": models}
    if (settings := _without(mention, stored := json.loads(row["configuration"]))) != stored:
        changes["configuration"] = json.dumps(settings)
    _update(run.folder / "run.parquet", changes)


def erase_from_verdicts(verdicts: Verdicts, user_id: str) -> None:
    """Only a refusal or an override can name a user. Other reasons hold figures, which may look like an id."""
    mention = _mention_of(user_id)
    with verdicts.lock:
        (verdicts.folder / DRAFT).unlink(missing_ok=True)
        for file in verdicts.files():
            row = read_parquet(file).row(0, named=True)
            changes = {"override": row["override"] and mention.sub(_FORGOTTEN, row["override"])}
            if not row["checks"]:
                changes["reasons"] = [mention.sub(_FORGOTTEN, reason) for reason in row["reasons"]]
            _update(file, changes)


def _mention_of(user_id: str) -> re.Pattern[str]:
    r"""The id as a word of its own, and not as a part of a number or a date.

    >>> _mention_of("12").sub("?", "user '12' or 12.0, not u12, 0.12 or 2026-12-01")
    "user '?' or ?, not u12, 0.12 or 2026-12-01"
    """
    spellings = "|".join(map(re.escape, (user_id, repr(user_id)[1:-1], user_id.replace("'", "''"))))
    return re.compile(rf"(?<!\w)(?<!\d[.:-])(?:{spellings})(?:\.0+)?(?!\w|(?<=\d)[.:-]\d)")


def _without(mention: re.Pattern[str], settings: Any, key: str = "") -> Any:
    if isinstance(settings, dict):
        return {name: _without(mention, value, name) for name, value in settings.items()}
    return (
        mention.sub(_FORGOTTEN, settings) if key in _SQL_SETTINGS and isinstance(settings, str) else settings
    )


def _update(file: Path, changes: dict[str, Any]) -> None:
    """Of a file with one row."""
    stored = read_parquet(file)
    row = stored.row(0, named=True)
    if row | changes != row:
        replace_parquet(file, pl.DataFrame([row | changes], stored.schema))
