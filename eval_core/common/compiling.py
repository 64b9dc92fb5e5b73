"""Numba, with a cache wherever a folder can be written. Importing this takes a third of a second."""

import inspect
import logging
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from eval_core.common.digests import digest

Function = TypeVar("Function", bound=Callable[..., object])

_WHY_THE_WAIT = {
    True: "Compiling nightrank's loops for this machine. This takes a few seconds, and happens only once.",
    False: (
        "Compiling nightrank's loops, which takes a few seconds. There is no writable folder to keep them in for "
        "next time. Name such a folder in the variable NUMBA_CACHE_DIR."
    ),
}
_is_cached: dict[object, bool] = {}  # by compiled function
_helpers: set[object] = set()


def compiled(function: Function, helpers: Iterable[Callable[..., Any]] = (), **options: Any) -> Function:
    """Return the function as Numba compiles it on its first call. It releases the interpreter lock."""
    jit = partial(numba.njit, function, nogil=True, no_cfunc_wrapper=True, **options)
    other_modules = {inspect.getmodule(helper) for helper in helpers} - {inspect.getmodule(function)}
    try:
        # The cache goes by name, and watches only the function's file. So the name stands for its helpers' files.
        sources = sorted(inspect.getsource(module) for module in other_modules if module)
        function.__qualname__ += f"_{digest(sources)}"
        dispatcher = jit(cache=True)
        _is_cached[dispatcher] = True
    except (RuntimeError, OSError):
        # No folder is writable, as in many containers, or no source is installed.
        dispatcher = jit(cache=False)
        _is_cached[dispatcher] = False
    return cast(Function, dispatcher)


def allow_calls_to(helper: Callable[..., Any], **options: Any) -> None:
    """Let compiled loops call a plain function. It counts no references, and so may make and return no array."""
    if helper not in _helpers:
        _helpers.add(helper)
        register_jitable(forceinline=True, no_cfunc_wrapper=True, _nrt=False, **options)(helper)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says why a call waits. Numba tells it only of what its cache lacks."""

    def on_start(self, compilation: Any) -> None:
        is_cached = _is_cached.get(compilation.data["dispatcher"])
        if is_cached is not None:
            _say_once(_WHY_THE_WAIT[is_cached])

    def on_end(self, compilation: Any) -> None:
        pass


@cache
def _say_once(message: str) -> None:
    logging.getLogger("nightrank").warning(message)


event.register("numba:compile", _Announcer())
