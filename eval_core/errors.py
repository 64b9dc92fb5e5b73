"""The one error that users are meant to see, and the wording of what it quotes."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from traceback import extract_tb

from eval_core.hiding import credentials_in, hide_secrets, hide_word, is_commonplace, possible_passwords

_LONGEST_QUOTE = 2000  # characters; a proxy may answer with a whole page
# Users' code may raise anything. Its sys.exit(0) must not become our exit status, which says that a model may ship.
USER_FAULTS = (Exception, SystemExit)


class InputError(ValueError):
    """Bad input. The message names the file, the place, the cause and the remedy, but no secret."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*(hide_secrets(text) if isinstance(text, str) else text for text in arguments))


def library_message(message: object, url: str) -> str:
    """Return what a library says about a URL, on one line and without any of that URL's credentials."""
    passwords = possible_passwords(url)
    # A library that cannot parse a password quotes a piece of it as the host or the port.
    pieces = {piece for password in passwords for piece in re.split("[@/:?#]", password) if piece}
    settings = {value for value in credentials_in(url) if not is_commonplace(value)}
    text = hide_secrets(str(message))
    for secret in sorted({*passwords, *pieces, *settings}, key=len, reverse=True):
        text = hide_word(text, secret)
    return " ".join(text.split())[:_LONGEST_QUOTE].rstrip(".")


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence to end a message with: the nearest known word, or else all of them.

    >>> suggestion("windwo", ["window", "metrics"])
    "Did you mean 'window'?"
    >>> suggestion("x", ["window", "metrics"])
    'Choose from: window, metrics.'
    """
    by_lower_case = {name.lower(): name for name in known}
    if not by_lower_case:
        return "There is nothing to choose from."
    if nearest := get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_lower_case.values())}."


def first_line(error: BaseException) -> str:
    """Return the first line of a library's error, without a final stop, to be quoted within a sentence."""
    return str(error).strip().partition("\n")[0].rstrip(".")


def described(error: BaseException) -> str:
    """Return an error of users' code, with the place where it was raised."""
    frames = [frame for frame in extract_tb(error.__traceback__)[1:] if "site-packages" not in frame.filename]
    place = f" ({frames[-1].filename.rpartition('/')[2]}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
