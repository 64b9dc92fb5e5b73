"""Read the configuration file into checked settings, or name each key that is at fault."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from eval_core.common.user_code import UserCode
from eval_core.configuration.toml_tables import Configuration
from eval_core.errors import InputError

_MAX_BYTES = 1_000_000


def read_configuration(path: Path | str = "nightrank.toml") -> Configuration:
    file = Path(path)
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise InputError(
                f"{file} is over {_MAX_BYTES:,} bytes, too large for a configuration. Check the path."
            )
        settings = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(
            f"{file}: no such file. Write a configuration with `nightrank init LOG`, or name yours with -c."
        ) from None
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML in UTF-8: {error}. Correct the file.") from None
    return configuration_of(settings, file)


def configuration_of(settings: dict[str, Any], file: Path) -> Configuration:
    """Check the settings. Messages name `file`, and paths are relative to its folder."""
    plugins = settings.get("plugins", [])
    modules = plugins if isinstance(plugins, list) else [plugins]
    # They may define what the other settings name.
    UserCode(str(file.absolute().parent), tuple(map(str, modules))).import_plugins()
    try:
        configuration = Configuration.model_validate(settings)
    except ValidationError as error:
        raise InputError("\n".join(f"{file}: {describe(fault)}" for fault in error.errors())) from None
    configuration._file = file.absolute()
    return configuration


def describe(fault: ErrorDetails) -> str:
    """Return a fault that pydantic found as a sentence about the key."""
    key = ".".join(str(part) for part in fault["loc"] if isinstance(part, str))
    if fault["type"] == "missing":
        return f"{key} is missing. Add it."
    if fault["type"] == "value_error":
        cause = str(fault["ctx"]["error"])
        return f"{key}: {cause}" if key else cause
    if fault["type"] == "model_type":
        return f"{key} must be a table, written as [{key}]."
    cause = re.sub(r"^\w+ should ", "It should ", fault["msg"]).removesuffix(".")
    return f"{key} is {fault['input']!r}. {cause}."
