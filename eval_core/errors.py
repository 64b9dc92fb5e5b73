"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, the place, the cause and the remedy."""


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
