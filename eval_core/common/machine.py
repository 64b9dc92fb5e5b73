"""Faults of the machine, such as a full disk. They are neither bad input nor bugs, and they may pass."""

import errno
import os

import duckdb
import polars as pl

from eval_core.errors import first_line

_MEMORY = "Free some memory, or change `memory_limit`, and run again."
_SPACE = "Free some space, for example with `nightrank prune`, and run again."
_PERMISSIONS = "Check the permissions, and run again."
_REMEDIES = {
    errno.ENOSPC: _SPACE,
    errno.EDQUOT: _SPACE,
    errno.EFBIG: "Raise the limit on the size of a file, and run again.",
    errno.EMFILE: "Raise the limit on open files, and run again.",
    errno.ENOMEM: _MEMORY,
    errno.EACCES: _PERMISSIONS,
    errno.EPERM: _PERMISSIONS,
    errno.EROFS: _PERMISSIONS,
    errno.EIO: "Check the disk, and run again.",
}


def describe_machine_fault(error: BaseException) -> str | None:
    """Return one line with the cause and the remedy, or None if the machine is not at fault.

    >>> describe_machine_fault(OSError(errno.EACCES, "Permission denied", "warehouse"))
    'warehouse: Permission denied. Check the permissions, and run again.'
    >>> describe_machine_fault(KeyError("x"))
    """
    cause = first_line(error)
    if isinstance(error, OSError) and error.strerror:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError | duckdb.OutOfMemoryException):
        return f"{cause or 'Out of memory'}. {_MEMORY}"
    if not isinstance(error, OSError | duckdb.Error | pl.exceptions.PolarsError):
        return None
    # DuckDB and polars wrap the system's error in many of their own, and keep only its text.
    for number, remedy in _REMEDIES.items():
        if os.strerror(number) in cause:
            return f"{cause}. {remedy}"
    return f"{cause or type(error).__name__}." if isinstance(error, OSError | duckdb.IOException) else None
