"""Train a recipe in a process of its own, which a fault or a hang cannot take the night down with."""

import os
import pickle
import signal
import subprocess
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from eval_core.common.user_code import user_object
from eval_core.engine.top_k import TopK
from eval_core.errors import USER_FAULTS, InputError
from eval_core.ranking.factors import Factors
from eval_core.readers.names import DICTIONARY_KEY
from eval_core.readers.tables.kinds import ID_COLUMNS
from eval_core.readers.tables.table import open_table

FUNCTION_SUFFIX = ".pickle"
_PACKAGE = Path(__file__).parents[2]


def train_recipe(
    recipe: str, code: str, params: dict[str, Any], history: Path, timeout: int, folder: Path
) -> Path:
    """Return the file in `folder` that holds the model: Parquet for lists, .npz for factors, a pickle for a function.

    `code` is the folder that the recipe may be imported from.
    """
    fault = folder / "fault.txt"
    # It may have been tried a moment ago, as another model's fallback.
    if not fault.exists() and not any(folder.glob("model.*")):
        folder.mkdir(parents=True, exist_ok=True)
        ending = _run(pickle.dumps((recipe, code, params, history, folder)), code, timeout)
        if not fault.exists() and (ending or not any(folder.glob("model.*"))):
            fault.write_text(
                f"The recipe '{recipe}' {ending or 'ended its process early.'}", encoding="utf-8"
            )
    if fault.exists():
        raise InputError(fault.read_text(encoding="utf-8"))
    return next(folder.glob("model.*"))


def _run(call: bytes, code: str, timeout: int) -> str | None:
    """Return how the process ended, unless it did so as usual."""
    command = [sys.executable, "-c", f"from {__name__} import _main; _main()"]
    # What the recipe prints goes to standard error, which keeps results on standard output clean.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=2, cwd=code, start_new_session=True
    ) as process:
        try:
            process.communicate(call, timeout)
        except subprocess.TimeoutExpired:
            return f"was stopped after {timeout:,} seconds. If it needs longer, raise `timeout`."
        finally:
            with suppress(ProcessLookupError):  # its own workers too
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
    hint = " That usually means that memory ran out." * (process.returncode == -9)
    return f"ended its process with the status {process.returncode}.{hint}" if process.returncode else None


def _main() -> None:
    import polars as pl

    recipe, code, params, history, folder = pickle.load(sys.stdin.buffer)
    try:
        function = user_object(recipe, code, "recipe")
        model = function(pl.scan_parquet(history, glob=False, hive_partitioning=False), **params)
        # A LazyFrame does its work, and may fail, only now.
        _save(model, f"What the recipe '{recipe}' returned", folder / "model")
    except InputError as error:
        (folder / "fault.txt").write_text(str(error), encoding="utf-8")
    except USER_FAULTS as error:
        own = traceback.TracebackException.from_exception(error)
        own.stack[:] = [frame for frame in own.stack if not Path(frame.filename).is_relative_to(_PACKAGE)]
        text = f"The recipe '{recipe}' raised:\n{''.join(own.format()).rstrip()}"
        (folder / "fault.txt").write_text(text, encoding="utf-8")


def _save(model: Any, name: str, stem: Path) -> None:
    if isinstance(model, Factors):
        arrays = {key: own for key, own in vars(model).items() if own is not None and len(own)}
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
            f"{name} is {type(model).__name__}, which is no model. Return lists, TopK, Factors or a function."
        )
    else:
        with open_table(model, "lists", name=name) as table:
            names = ID_COLUMNS | ({"user": DICTIONARY_KEY} if table.is_dictionary else {})
            table.rows.rename(names, strict=False).sink_parquet(stem.with_suffix(".parquet"))
