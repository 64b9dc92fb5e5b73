"""${NAME} in a setting: the environment variable of that name, whose value messages then hide."""

import os
import re
from typing import Any

from eval_core.errors import InputError
from eval_core.hiding import credentials_in, possible_passwords, redact, remember_secret
from eval_core.readers.sources.remote import is_remote, is_web

_VARIABLE = re.compile(r"\$\{(\w+)\}")
# In a path, such a value names a folder, a bucket or a database, and sentences use it too: "production".
_WORD = re.compile(r"[a-z]{1,12}")


def expand(path: str) -> str:
    """Return a path or a URL with its variables filled in. Their values and its credentials become secrets."""
    values = _values(path, path)
    expanded = _filled(path, values)
    for variable, value in values.items():
        _remember_unless_word(value, variable)
    _remember_credentials(expanded)
    if is_remote(expanded):
        if values:  # This also covers the values that are too ordinary to hide by themselves.
            remember_secret(expanded, path)
    elif redact(path) != path or (values and possible_passwords(expanded)):
        raise InputError(
            f"{path} holds a password, but is not a URL. Write it as postgresql://user:…@host/name."
        )
    return expanded


def expand_params(setting: Any) -> Any:
    """Return a recipe's `params` with the variables of every text filled in. Their values become secrets."""
    if isinstance(setting, dict):
        return {key: expand_params(value) for key, value in setting.items()}
    if isinstance(setting, list):
        return [expand_params(value) for value in setting]
    if not isinstance(setting, str):
        return setting
    values = _values(setting, "`params`")
    for variable, value in values.items():
        remember_secret(value, variable)
    expanded = _filled(setting, values)
    _remember_credentials(expanded)
    return expanded


def shown_name(name: str, pattern: str) -> str:
    """Return the name under which a file that the pattern found is shown and stored.

    Any part of a web address may be a token, so it keeps the pattern's variables. A folder or a bucket holds none.
    """
    variables = list(_VARIABLE.finditer(pattern))
    name = redact(name)
    if not variables or not is_web(name):
        return name
    written = pattern[: variables[-1].end()]
    start = redact(_filled(written, _values(written, pattern))).rstrip("/")
    return redact(written + name.removeprefix(start)) if name.startswith(start) else name


def _values(text: str, subject: str) -> dict[str, str]:
    """Return the value of each ${NAME} in the text. `subject` is what a refusal calls the text."""
    values = {}
    for variable in _VARIABLE.finditer(text):
        value = os.environ.get(variable[1], "").strip()
        if not value:
            raise InputError(f"{subject}: the environment variable {variable[1]} is not set. Set it.")
        values[variable[0]] = value
    return values


def _filled(text: str, values: dict[str, str]) -> str:
    return _VARIABLE.sub(lambda variable: values[variable[0]], text)


def _remember_credentials(url: str) -> None:
    for credential in credentials_in(url):
        _remember_unless_word(credential, "***")


def _remember_unless_word(value: str, stand_in: str) -> None:
    if not _WORD.fullmatch(value):
        remember_secret(value, stand_in)
