"""Read factors from an .npz file, whose arrays are named as the fields of `Factors`. Users may be left out."""

import zipfile
import zlib
from dataclasses import fields
from pathlib import Path, PurePath
from tokenize import TokenError

import numpy as np
from numpy.lib.npyio import NpzFile

from eval_core.common.arrays import Numbers
from eval_core.errors import InputError, suggestion
from eval_core.hiding import redact
from eval_core.ranking.factors import Factors
from eval_core.readers.sources.file import File
from eval_core.readers.sources.remote import is_remote

_SUFFIXES = (".npz", ".npz.zip")
_NAMES = [field.name for field in fields(Factors)]
_DAMAGE = (zipfile.BadZipFile, zlib.error, TokenError, EOFError, OSError, ValueError, RuntimeError)
_HOW_TO_SAVE = "numpy.savez(path, user_ids=..., user_factors=..., item_ids=..., item_factors=...)"


def is_factor_file(source: object) -> bool:
    return isinstance(source, str | PurePath) and str(source).lower().endswith(_SUFFIXES)


def read_factors(path: str) -> Factors:
    """Read a local file or a URL. Nothing is unpickled, so a file cannot run code."""
    file = File(redact(path), path if is_remote(path) else str(Path(path).expanduser()))
    with file.open() as stream:
        try:
            with NpzFile(stream, allow_pickle=False) as archive:
                _check_names(archive.files)
                arrays = {name: _array(archive, name) if name in archive else None for name in _NAMES}
                return Factors(**arrays)
        except InputError as error:
            raise InputError(f"{file.name}: {error}") from error
        except _DAMAGE as error:
            raise InputError(
                f"{file.name}: the file is damaged, or is not an .npz file ({error}). Write it again with "
                f"{_HOW_TO_SAVE}."
            ) from error


def _check_names(found: list[str]) -> None:
    sides = ["user", "item"] if any("user" in name.lower() for name in found) else ["item"]
    needed = [f"{side}_{part}" for side in sides for part in ("ids", "factors")]
    if missing := [name for name in needed if name not in found]:
        raise InputError(
            f"the file has no array named {', '.join(missing)}; it holds {', '.join(found) or 'nothing'}. Write "
            f"it with {_HOW_TO_SAVE}."
        )
    # A bias under another name would silently go unused, and change every ranking.
    biases = [name for name in found if "bias" in name.lower() and "item" in name.lower()]
    if biases and "item_bias" not in biases:
        raise InputError(
            f"the file has an array named '{biases[0]}', which would not be used. "
            f"{suggestion(biases[0], ['item_bias'])}"
        )


def _array(archive: NpzFile, name: str) -> Numbers:
    try:
        return np.asarray(archive[name])
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        dtype = "str" if name.endswith("_ids") else "float"
        raise InputError(
            f"{name} holds Python objects, and unpickling them could run code. "
            f"Save it as {name}=numpy.asarray({name}, dtype={dtype})."
        ) from error
