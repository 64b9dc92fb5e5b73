"""Users' own modules, which may stand beside their configuration."""

import importlib
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from eval_core.errors import USER_FAULTS, InputError, described

_TEXT_AT_IMPORT: dict[str, bytes] = {}  # by module


@dataclass(frozen=True)
class UserCode:
    """The modules that a configuration names, for a process that may hold them from an earlier run."""

    folder: str
    plugins: tuple[str, ...]
    scorers: tuple[str, ...]  # as "package.module:function"; recipes too

    def renew(self) -> None:
        """Forget these modules and all others of the folder, and import the plugins as they are now."""
        named = {_module_of(name) for name in (*self.plugins, *self.scorers)}
        for name in list(sys.modules):
            if name in named or self._is_in_folder(name):
                del sys.modules[name]
        importlib.invalidate_caches()
        look_in(self.folder)
        for plugin in self.plugins:
            user_object(plugin, self.folder, "plugin")

    def _is_in_folder(self, name: str) -> bool:
        package, _, _ = name.partition(".")
        file = vars(sys.modules[name]).get("__file__") if hasattr(sys.modules[name], "__dict__") else None
        if package == "eval_core" or not isinstance(file, str):
            return False
        stem = Path(self.folder, *name.split("."))
        return Path(file) in (stem.with_suffix(".py"), stem / "__init__.py")


def look_in(folder: str) -> None:
    if folder not in sys.path:
        sys.path.insert(0, folder)


def user_object(name: str, folder: str, role: str) -> Any:
    """Import "package.module" or "package.module:function", again if it was edited since.

    `role` is what messages call it.
    """
    module = _module_of(name)
    text = module_source(name, folder, role)
    if _TEXT_AT_IMPORT.get(module, text) != text:
        sys.modules.pop(module, None)
    _TEXT_AT_IMPORT[module] = text
    try:
        return resolve_name(name if ":" in name else f"{name}:")
    except USER_FAULTS as error:
        raise _not_importable(name, role, error) from error


def module_source(name: str, folder: str, role: str) -> bytes:
    """Return the text of the module that holds `name`, without running it."""
    look_in(folder)
    module = _module_of(name)
    try:
        spec = find_spec(module)
    except USER_FAULTS as error:  # Finding a module imports its parents.
        raise _not_importable(name, role, error) from error
    if spec is None:
        raise InputError(
            f"The {role} '{name}' needs the module '{module}'. Install it, or put it beside the configuration."
        )
    return Path(spec.origin).read_bytes() if spec.origin and spec.has_location else module.encode()


def plugin_text(cls: type) -> bytes:
    """Return the text that a class's module had when a configuration imported it, if one did."""
    return _TEXT_AT_IMPORT.get(cls.__module__, b"")


def _module_of(name: str) -> str:
    module, _, _ = name.partition(":")
    return module


def _not_importable(name: str, role: str, error: BaseException) -> InputError:
    return InputError(f"Importing the {role} '{name}' raised {described(error)}. Correct its module.")
