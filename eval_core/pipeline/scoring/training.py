"""Train a recipe in a process of its own, which a fault or a hang cannot take the night down with."""

import pickle
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eval_core.common.garbage import collect_rarely
from eval_core.common.streams import make_streams_forgiving
from eval_core.common.user_code import user_object
from eval_core.engine.top_k import TopK
from eval_core.errors import USER_FAULTS, InputError
from eval_core.pipeline.scoring.watchdog import watched_process
from eval_core.ranking.factors import Factors
from eval_core.readers.column_names import DICTIONARY_KEY
from eval_core.readers.file_options import FileOptions
from eval_core.readers.tables.layouts import ID_COLUMNS
from eval_core.readers.tables.table import open_table

if TYPE_CHECKING:  # Each recipe's process imports this module, and would wait for the engine.
    from eval_core.engine.models import Declaration

FUNCTION_SUFFIX = ".pickle"
_PACKAGE = Path(__file__).parents[2]
_FAULT = "fault.txt"
_FINISHED = "finished"  # marks that the model or the fault is written whole
_SECONDS_BETWEEN_LOOKS = 0.05
# A finished recipe's exit handlers get this long. A thread or a worker that it left may never let it exit.
_SECONDS_TO_EXIT = 10


def train_recipe(recipe: "Declaration", history: Path, folder: Path) -> Path:
    """Return the model's file in `folder`: Parquet for lists, .npz for factors, a pickle for a function."""
    timeout = recipe.settings.timeout
    fault = folder / _FAULT
    finished = folder / _FINISHED
    # It may have been tried a moment ago, as another model's fallback.
    if not fault.exists() and not finished.exists():
        folder.mkdir(parents=True, exist_ok=True)
        call = pickle.dumps((recipe.path, recipe.location, recipe.params, history, folder))
        status = _run(call, recipe.location, timeout, finished)
        if not finished.exists():
            fault.write_text(f"The recipe '{recipe.path}' {_ending(status, timeout)}", encoding="utf-8")
    if fault.exists():
        raise InputError(fault.read_text(encoding="utf-8"))
    return next(folder.glob("model.*"))


def _run(call: bytes, code: str, timeout: int, finished: Path) -> int | None:
    """Return the exit status of the recipe's process, or None if it had to be stopped."""
    command = [sys.executable, "-u", "-c", f"from {__name__} import _main; _main()"]
    deadline = time.monotonic() + timeout
    with watched_process(command, code, call) as process:
        while process.poll() is None and not finished.exists():
            if time.monotonic() > deadline:
                return None
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_EXIT)
        return process.returncode


def _ending(status: int | None, timeout: int) -> str:
    """Describe how a recipe's process ended, if the recipe neither returned nor raised."""
    if status is None:
        return f"was stopped after {timeout:,} seconds. If it needs longer, raise `timeout`."
    if status == 0:
        return "ended its process without returning a model."
    hint = " That usually means that memory ran out." if status == -9 else ""
    return f"ended its process with the status {status}.{hint}"


def _main() -> None:
    import polars as pl

    collect_rarely()
    make_streams_forgiving()
    recipe, code, params, history, folder = pickle.load(sys.stdin.buffer)
    try:
        function = user_object(recipe, code, "recipe")
        model = function(pl.scan_parquet(history, glob=False, hive_partitioning=False), **params)
        # A LazyFrame does its work, and may fail, only now.
        _save(model, f"What the recipe '{recipe}' returned", folder / "model")
    except InputError as error:
        (folder / _FAULT).write_text(str(error), encoding="utf-8")
    except USER_FAULTS as error:
        trace = traceback.TracebackException.from_exception(error)
        trace.stack[:] = [frame for frame in trace.stack if not Path(frame.filename).is_relative_to(_PACKAGE)]
        text = f"The recipe '{recipe}' raised:\n{''.join(trace.format()).rstrip()}"
        (folder / _FAULT).write_text(text, encoding="utf-8")
    (folder / _FINISHED).touch()


def _save(model: Any, name: str, stem: Path) -> None:
    """Write what a recipe returned, with the suffix of its kind."""
    if isinstance(model, Factors):
        arrays = {key: array for key, array in vars(model).items() if array is not None and len(array)}
        ids = {key: np.array(arrays[key].to_list()) for key in arrays if key.endswith("_ids")}
        np.savez(stem.with_suffix(".npz"), allow_pickle=False, **(arrays | ids))
    elif isinstance(model, TopK):
        model.long_rows().write_parquet(stem.with_suffix(".parquet"))
    elif callable(model):
        import cloudpickle

        try:
            stem.with_suffix(FUNCTION_SUFFIX).write_bytes(cloudpickle.dumps(model))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"{name} cannot be pickled ({error}). Return lists or factors instead."
            ) from None
    elif model is None or isinstance(model, int | float | list | tuple | np.ndarray):
        raise InputError(
            f"{name} is of the type {type(model).__name__}, which is not a model. Return a table or a dictionary "
            "of lists, TopK, Factors or a function."
        )
    else:
        # Markers are saved, so that they are dropped and counted by the model's settings when it is read.
        with open_table(model, "lists", FileOptions(missing_ids=[]), name=name) as table:
            names = ID_COLUMNS | ({"user": DICTIONARY_KEY} if table.is_dictionary else {})
            table.rows.rename(names, strict=False).sink_parquet(stem.with_suffix(".parquet"))
