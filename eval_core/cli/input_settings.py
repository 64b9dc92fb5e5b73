"""The `--column` and `--read` options of `score`: settings for all inputs, or for the one that they name."""

import re
import shlex
from collections.abc import Collection, Sequence
from typing import Any

from eval_core.errors import InputError, suggestion
from eval_core.hiding import redact
from eval_core.readers.file_options import FileOptions
from eval_core.readers.inputs import Input

_KEYS = [key for key in FileOptions.model_fields if key != "columns"]
_ALL = ""  # in place of a path, for a setting of all inputs


class InputSettings:
    """Parses `[FILE:]KEY=VALUE` options, where FILE is one of the paths as it was typed."""

    def __init__(self, paths: Collection[str], columns: Sequence[str], reads: Sequence[str]) -> None:
        self._paths = sorted(paths, key=len, reverse=True)
        self._columns = self._by_path("--column", columns)
        self._reads = self._by_path("--read", reads)
        unknown = [key for settings in self._reads.values() for key in settings if key not in _KEYS]
        if unknown:
            raise InputError(f"--read has no setting '{unknown[0]}'. {suggestion(unknown[0], _KEYS)}")

    @property
    def shared_columns(self) -> dict[str, str | int]:
        return self._roles(_ALL)

    def input(self, path: str) -> Input:
        """Return the path with its own columns, and with the `--read` settings that apply to it."""
        settings: dict[str, Any] = self._reads.get(_ALL, {}) | self._reads.get(path, {})
        for key in settings.keys() & {"separator", "list_separator"}:
            settings[key] = settings[key].replace("\\t", "\t")
        for key in settings.keys() & {"missing_ids", "unused"}:
            settings[key] = [entry for entry in settings[key].split(",") if entry]
        return Input(path, columns=self._roles(path), **settings)

    def as_options(self, message: str) -> str:
        """Rewrite a message's advice, which is in the configuration's words, as options for the file at fault.

        >>> InputSettings(["a.csv"], [], []).as_options('a.csv: use columns = { grade = 3 } or header = true.')
        'a.csv: use --column a.csv:grade=3 or --read a.csv:header=true.'
        """
        at_fault = (path for path in self._paths if re.match(rf"{re.escape(redact(path))}[:,/]", message))
        prefix = next((f"{redact(path)}:" for path in at_fault), "")

        def option(name: str, key: str, value: str) -> str:
            value = value.removeprefix("[").removesuffix("]")
            value = "NAME" if value == '"..."' else value.removeprefix('"').removesuffix('"')
            value = value.replace('\\"', '"')
            # Requests match only if the truth and the lists both have them.
            is_for_all = key == "request" and value
            text = f"{key}={value}" if is_for_all else f"{prefix}{key}={value}"
            in_double_quotes = "'" in text and not re.search(r'["$`!\\]', text)
            return f'{name} "{text}"' if in_double_quotes else f"{name} {shlex.quote(text)}"

        def columns(found: re.Match[str]) -> str:
            return " ".join(
                option("--column", *pair) for pair in re.findall(r'(\w+) = ("[^"]*"|\d+)', found[1])
            )

        message = re.sub(r"columns = \{ (.*?) \}", columns, message)
        keys = "|".join(_KEYS)
        message = re.sub(
            rf'\b({keys}) = ("(?:[^"\\]|\\.)*"|true|false|\[(?:"[^"]*")?\])',
            lambda found: option("--read", *found.groups()),
            message,
        )
        message = re.sub(
            rf"(?<=[Ss]et )(?:its )?`({keys})`", lambda found: option("--read", found[1], "VALUE"), message
        )
        return message.replace("`columns`", "--column")

    def _roles(self, path: str) -> dict[str, str | int]:
        named = self._columns.get(path, {})
        return {role: int(name) if name.isdecimal() else name for role, name in named.items()}

    def _by_path(self, option: str, given: Sequence[str]) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for text in given:
            path = next((path for path in self._paths if text.startswith(f"{path}:")), _ALL)
            key, equals, value = text.removeprefix(f"{path}:").partition("=")
            if ":" in key:
                name = key.rpartition(":")[0]
                raise InputError(
                    redact(
                        f"{option} {text}: '{name}' is not one of the input files. {suggestion(name, self._paths)}"
                    )
                )
            if not equals:
                example = "user=customer" if option == "--column" else "header=false"
                raise InputError(redact(f"{option} {text} lacks a value. Write it as in {option} {example}."))
            if found.setdefault(path, {}).setdefault(key.strip().lower(), value) != value:
                raise InputError(
                    f"{option} sets {key} twice. Name the input of each, as in {option} FILE:{key}=VALUE."
                )
        return found
