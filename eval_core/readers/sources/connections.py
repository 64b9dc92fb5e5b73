"""Turn the faults of a connection's library into errors that say whether a retry can help."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from eval_core.errors import InputError, library_message
from eval_core.hiding import hide_secrets

# Postgres gives a failed connection no code. No retry helps with these.
_TURNED_AWAY = re.compile(
    r"FATAL: .*(authentication failed|does not exist)|no password supplied"
    r"|invalid .*(URI|connection option)|unexpected spaces"
)
# Postgres's codes for a lost connection, a deadlock, a lack of resources, an operator's act, a fault of the
# system, and a lock that was not granted in time.
_PASSING_STATES = ("08", "40", "53", "57", "58", "55P03")
_BUSY = re.compile(r"(?i)\b(deadlock|locked|timeout|timed out)\b")
_POSTGRES_FIELDS = (b"PG_DIAG_MESSAGE_PRIMARY", b"PG_DIAG_MESSAGE_DETAIL", b"PG_DIAG_MESSAGE_HINT")


@contextmanager
def needing(extra: str, subject: str) -> Iterator[None]:
    """Turn a failed import into the command that installs it."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{subject} needs the module {error.name}. Install it with: pip install 'nightrank[{extra}]'"
        ) from None


@contextmanager
def explaining_faults(subject: str, url: str, remedy: str) -> Iterator[None]:
    """Raise a library's error as a `ConnectionError`, which is retried, or else as an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        # The library's own error may quote the password, so it is not kept as the cause.
        message = f"{subject}: {library_message(_cause(error), url)}."
        if _may_pass(error):
            raise ConnectionError(hide_secrets(message)) from None
        raise InputError(f"{message} {remedy}") from None


def _cause(error: Exception) -> str:
    """Return what the database said, without the statement that ADBC and SQLAlchemy wrap around it."""
    fields = _diagnostics(error)
    sentences = [
        fields[name].decode(errors="replace").rstrip(".") for name in _POSTGRES_FIELDS if name in fields
    ]
    return ". ".join(sentences) or str(getattr(error, "orig", None) or error)


def _diagnostics(error: Any) -> dict[bytes, bytes]:
    """Return the fields of Postgres's own report, which ADBC keeps with its error."""
    is_adbc = type(error).__module__.startswith("adbc_driver_manager")
    return dict(getattr(error, "details", None) or ()) if is_adbc else {}


def _may_pass(error: Exception) -> bool:
    if isinstance(error, OSError):
        return not isinstance(error, FileNotFoundError | PermissionError)
    if state := _diagnostics(error).get(b"PG_DIAG_SQLSTATE"):
        return state.decode().startswith(_PASSING_STATES)
    # Every DB-API driver has its own class of this name.
    if type(error).__name__ != "OperationalError":
        return False
    # SQLAlchemy: the connection outlived the statement, so unless the database was busy, the query is at fault.
    if getattr(error, "statement", None) and not getattr(error, "connection_invalidated", False):
        return _BUSY.search(_cause(error)) is not None
    return not _TURNED_AWAY.search(str(error))
