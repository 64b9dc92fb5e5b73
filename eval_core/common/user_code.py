"""Users' own modules, which may stand beside their configuration."""

import sys
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from eval_core.errors import USER_FAULTS, InputError, described


def look_in(folder: str) -> None:
    if folder not in sys.path:
        sys.path.insert(0, folder)


def user_object(name: str, folder: str, role: str) -> Any:
    """Import "package.module", or "package.module:function". `role` is what messages call it."""
    module_source(name, folder, role)
    try:
        return resolve_name(name if ":" in name else f"{name}:")
    except USER_FAULTS as error:
        raise _not_importable(name, role, error) from error


def module_source(name: str, folder: str, role: str) -> bytes:
    """Return the text of the module that holds `name`, without running it."""
    look_in(folder)
    module = name.partition(":")[0]
    try:
        spec = find_spec(module)
    except USER_FAULTS as error:  # Finding a module imports its parents.
        raise _not_importable(name, role, error) from error
    if spec is None:
        raise InputError(
            f"The {role} '{name}' needs the module '{module}'. Install it, or put it beside the configuration."
        )
    return Path(spec.origin).read_bytes() if spec.origin and spec.has_location else module.encode()


def _not_importable(name: str, role: str, error: BaseException) -> InputError:
    return InputError(f"Importing the {role} '{name}' raised {described(error)}. Correct its module.")
