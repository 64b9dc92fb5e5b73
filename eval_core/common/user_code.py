"""Users' modules, which may stand beside their configuration.

A process may outlive a run, as a notebook or a Dask worker does. It must still score with the code and the weights
that a new process would load, so each run imports these modules afresh.
"""

import importlib
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from eval_core.errors import USER_FAULTS, InputError, described, suggestion

_FOLDERS: set[str] = set()  # of every configuration whose code this process has looked for
_PLUGIN_TEXTS: dict[str, bytes] = {}  # by module, as it was imported


@dataclass(frozen=True)
class UserCode:
    """The modules that a configuration names."""

    folder: str
    plugins: tuple[str, ...]
    scorers: tuple[str, ...] = ()  # as "package.module:function"; recipes too

    def import_plugins(self) -> None:
        """Import the plugins as they are now. They take the place of any earlier import."""
        if not self.plugins:
            return
        earlier = self._set_aside(self.plugins)
        try:
            for plugin in self.plugins:
                _PLUGIN_TEXTS[plugin] = module_source(plugin, self.folder, "plugin")
                user_object(plugin, self.folder, "plugin")
        finally:
            sys.modules.update({name: module for name, module in earlier.items() if name not in self.plugins})

    @contextmanager
    def fresh_scorers(self) -> Iterator[None]:
        """Have scorers imported anew within the block. Afterwards, the program gets its modules back."""
        earlier = self._set_aside(self.scorers, kept=self.plugins) if self.scorers else {}
        try:
            yield
        finally:
            sys.modules.update(earlier)

    def renew(self) -> None:
        """Start a worker's run: forget the scorers for good, and import the plugins."""
        self._set_aside((*self.plugins, *self.scorers))
        self.import_plugins()

    def _set_aside(self, names: Collection[str], kept: Collection[str] = ()) -> dict[str, ModuleType]:
        """Take the named modules, and all others of the folder, out of `sys.modules`, and return them."""
        look_in(self.folder)
        importlib.invalidate_caches()
        modules = {*map(_module_of, names), *(set(_imported_from([self.folder])) - set(kept))} - {"__main__"}
        return {name: sys.modules.pop(name) for name in modules if name in sys.modules}


def look_in(folder: str) -> None:
    """Put a configuration's folder first among those from which modules are imported."""
    if sys.path[:1] == [folder] and folder in _FOLDERS:
        return
    if folder in sys.path:
        sys.path.remove(folder)
    sys.path.insert(0, folder)
    for name in _imported_from(_FOLDERS - {folder}):
        # Another project may have a module of the same name.
        if any(file.exists() for file in _files_of(name, folder)):
            del sys.modules[name]
    _FOLDERS.add(folder)


def user_object(name: str, folder: str, role: str) -> Any:
    """Import "package.module" or "package.module:function". `role` is what messages call it."""
    module_source(name, folder, role)
    module_name, _, attribute = name.partition(":")
    try:
        module = importlib.import_module(module_name)
        if not attribute:
            return module
        first, _, _ = attribute.partition(".")
        if hasattr(module, first):
            return attrgetter(attribute)(module)
    except USER_FAULTS as error:
        raise _not_importable(name, role, error) from error
    public = [known for known in vars(module) if not known.startswith("_")]
    raise InputError(f"The {role} '{name}' is not in the module '{module_name}'. {suggestion(first, public)}")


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
    return _PLUGIN_TEXTS.get(cls.__module__, b"")


def _imported_from(folders: Collection[str]) -> list[str]:
    """Return the modules that were imported from these folders. An environment inside one does not count."""
    prefixes = tuple(folders)
    names = []
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if not isinstance(file, str) or not file.startswith(prefixes) or name.startswith("eval_core"):
            continue
        if any(Path(file) in _files_of(name, folder) for folder in folders):
            names.append(name)
    return names


def _files_of(module: str, folder: str) -> tuple[Path, Path]:
    """Return where a module would be in a folder, as a file or as a package."""
    stem = Path(folder, *module.split("."))
    return stem.with_suffix(".py"), stem / "__init__.py"


def _module_of(name: str) -> str:
    module, _, _ = name.partition(":")
    return module


def _not_importable(name: str, role: str, error: BaseException) -> InputError:
    return InputError(f"Importing the {role} '{name}' raised {described(error)}. Correct its module.")
