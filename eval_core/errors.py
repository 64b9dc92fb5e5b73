"""The one error that users are meant to see, and hiding the passwords that it could quote."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from traceback import extract_tb

# The second form is a password with a slash or a space that should have been escaped. A number there is a port.
_PASSWORD = re.compile(r"(://[^/:@\s]*:)(?:[^/\s]*|(?!\d+\b)[^@\n]{1,200})(?=@)")
_SECRET_PARAMETER = re.compile(
    r"(?i)([?&;](?:[\w-]*(?:password|pwd|secret|token|signature|credential|key)|sig)=)[^&;\s'\"]*"
)
_KEYWORD = re.compile(r"(?i)((?:^|[\s;/])(?:password|pwd) ?= ?)(?:'[^']*'|\{[^}]*\}|[^;\s]+)")
# Users' code may raise anything. Its sys.exit(0) must not become our exit status, which says that a model may ship.
USER_FAULTS = (Exception, SystemExit)


class InputError(ValueError):
    """Bad input. The message names the file, the place, the cause and the remedy, but no password."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*(redact(own) if isinstance(own, str) else own for own in arguments))


def redact(text: str) -> str:
    """Return the text with the passwords and tokens of its URLs and connection strings hidden.

    >>> redact("https://ann:p@ss@example.org/log.csv?day=1&token=abc")
    'https://ann:***@example.org/log.csv?day=1&token=***'
    >>> redact("host=db password='two words' user=ann")
    'host=db password=*** user=ann'
    >>> redact("http://example.org:8080/log@2.csv")
    'http://example.org:8080/log@2.csv'
    """
    if "://" in text:
        text = _SECRET_PARAMETER.sub(r"\1***", _PASSWORD.sub(r"\1***", text))
    return _KEYWORD.sub(r"\1***", text)


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to end a message with: the nearest known word, or else all of them.

    >>> suggestion("windwo", ["window", "metrics"])
    "Did you mean 'window'?"
    >>> suggestion("x", ["window", "metrics"])
    'Choose from: window, metrics.'
    """
    by_lower_case = {name.lower(): name for name in known}
    if nearest := get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_lower_case.values())}."


def described(error: BaseException) -> str:
    """Return an error of users' code, with the place where it was raised."""
    frames = [own for own in extract_tb(error.__traceback__)[1:] if "site-packages" not in own.filename]
    place = f" ({frames[-1].filename.rpartition('/')[2]}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
