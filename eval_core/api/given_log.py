"""A log and its settings, given in Python, as the configuration that a file would give."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from eval_core.api.configured import SharedLog
from eval_core.configuration import Configuration
from eval_core.configuration.evaluation import Evaluation
from eval_core.configuration.reading import configuration_of
from eval_core.errors import InputError, suggestion
from eval_core.readers.inputs import Input
from eval_core.readers.tables.frames import as_frame

# The key under which a table of the configuration names its file, where that is not `path`.
_FILE_KEYS = {"segments": "attributes"}


def given_log(events: Any, settings: Mapping[str, Any]) -> SharedLog:
    """Load the events into a temporary warehouse. The keys of `[evaluation]` may stand among the `settings`."""
    if "warehouse" in settings:
        raise InputError(
            "A Backtest of events keeps no warehouse. Leave that out, or use `from_configuration`."
        )
    known = [*Configuration.known_keys(), *Evaluation.known_keys()]
    if unknown := [key for key in settings if key not in known]:
        raise InputError(f"Backtest has no setting '{unknown[0]}'. {suggestion(unknown[0], known)}")
    scratch = TemporaryDirectory(prefix="nightrank-")
    folder = Path(scratch.name)
    tables = {key: _as_setting(value, key, folder) for key, value in settings.items()}
    evaluation = {key: tables.pop(key) for key in Evaluation.known_keys() if key in tables}
    tables["evaluation"] = tables.get("evaluation", {}) | evaluation
    log = _as_setting(events if isinstance(events, Input) else Input(events), "events", folder)
    tables["log"] = log | tables.get("log", {})
    shared = SharedLog(
        configuration_of(tables | {"warehouse": str(folder / "warehouse")}, Path("Backtest")), scratch
    )
    with shared.kept_open():
        shared.project.store.commit()
    return shared


def _as_setting(given: Any, name: str, folder: Path) -> Any:
    """Return a setting as TOML would give it. A frame becomes a table that names its file."""
    if isinstance(given, Mapping):
        return {key: _as_setting(value, name, folder) for key, value in given.items()}
    if hasattr(given, "columns"):
        given = Input(given)
    if isinstance(given, Input):
        options = given.options.model_dump(exclude_defaults=True)
        return options | {_FILE_KEYS.get(name, "path"): _as_path(given.source, name, folder)}
    return str(given) if isinstance(given, PathLike) else given


def _as_path(source: Any, name: str, folder: Path) -> str:
    if isinstance(source, str | PathLike):
        return str(source)
    file = Path(mkdtemp(dir=folder)) / f"{name}.parquet"  # Messages name it.
    as_frame(source, "items", name, list).lazy().sink_parquet(file, compression="lz4")
    return str(file)
