"""What every connection needs: secrets from the environment, its library, and errors without the password."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from eval_core.errors import InputError
from eval_core.readers.sources.remote import is_remote, redact

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PASSWORD = re.compile(r"://[^/:@]*:(.+)@|(?i:password|pwd|token|secret)=([^&;\s]+)")
# Postgres gives a failed connection no code. No retry helps with these.
_TURNED_AWAY = re.compile(
    r"FATAL: .*(authentication failed|does not exist)|no password supplied"
    r"|invalid .*(URI|connection option)|unexpected spaces"
)


def expand(text: str) -> str:
    """Return the text with each ${NAME} replaced by that environment variable."""

    def value(variable: re.Match[str]) -> str:
        if not (found := os.environ.get(variable[1], "").strip()):
            raise InputError(f"{redact(text)}: the environment variable {variable[1]} is not set. Set it.")
        return found

    expanded = _VARIABLE.sub(value, text)
    has_password = redact(text) != text or (expanded != text and _PASSWORD.search(expanded))
    if has_password and not is_remote(expanded):
        raise InputError(
            f"{redact(text)} holds a password, but is no URL. Write it as postgresql://user:…@host/name."
        )
    return expanded


def is_database(path: str) -> bool:
    """Return whether the path is a URL that no file system or catalogue claims."""
    if not is_remote(url := expand(path)):
        return False
    import fsspec

    return url.partition("://")[0] not in (*fsspec.available_protocols(), *fsspec.registry, "iceberg")


def without_password(message: object, url: str) -> str:
    """Return a library's message on one line, without any piece of the URL's password."""
    secrets = [secret for found in _PASSWORD.finditer(url) for secret in found.groups() if secret]
    pieces = {
        form
        for own in secrets
        for piece in (own, *re.split("[@/:?#]", own))
        for form in (piece, unquote(piece))
    }
    text = str(message)
    for piece in sorted(filter(None, pieces), key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(piece)}(?![^\W_])", "***", text)
    return redact(" ".join(text.split()))[:500].rstrip(".")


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
    except (
        Exception
    ) as error:  # The library's own error may quote the password, so it is not kept as the cause.
        message = f"{subject}: {without_password(getattr(error, 'orig', None) or error, url)}."
        may_pass = isinstance(error, OSError) and not isinstance(error, FileNotFoundError | PermissionError)
        # Every DB-API driver has its own class of this name.
        if may_pass or (type(error).__name__ == "OperationalError" and not _TURNED_AWAY.search(message)):
            raise ConnectionError(message) from None
        raise InputError(f"{message} {remedy}") from None
