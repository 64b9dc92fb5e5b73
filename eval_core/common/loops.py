"""Loops that run as plain Python on small inputs, and compiled by Numba on large ones.

A loop takes numbers, arrays and named tuples of those. It may write only to the arrays that it makes, and to
those that it is given by keyword. Its helpers are plain functions that it calls by name.
"""

import inspect
import threading
import time
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_SECONDS_PER_STEP = 5e-6  # in Python, at its slowest
_ONE_AT_A_TIME = threading.Lock()


class Allowance:
    """How long this process may still run loops as Python. Once that is spent, all of them run compiled."""

    seconds = 0.4  # about what Numba takes to start


def expect_steps(steps: int) -> None:
    """Turn to compiled loops if so many steps would overdraw the allowance.

    A loop counts a step for each number that it is given. Call this before one that takes many more.
    """
    if steps * _SECONDS_PER_STEP > Allowance.seconds:
        Allowance.seconds = 0


def loop(
    function: Callable[Arguments, Result], *, adds_in_any_order: bool = False
) -> Callable[Arguments, Result]:
    """Run the function as it is while that is quicker than starting Numba, and compiled from then on."""

    @wraps(function)
    def run(*arguments: Arguments.args, **outputs: Arguments.kwargs) -> Result:
        if Allowance.seconds > 0:
            expect_steps(_numbers_in((*arguments, *outputs.values())))
        if Allowance.seconds <= 0:
            with _ONE_AT_A_TIME:
                compiled = _compiled(function, adds_in_any_order)
            result: Result = compiled(*map(_read_only, arguments), **outputs)
            return result
        started = time.perf_counter()
        result = function(*arguments, **outputs)
        Allowance.seconds -= time.perf_counter() - started
        return result

    return run


def adding_loop(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a loop whose sums may be added up in any order, which lets the processor add many numbers at once."""
    return loop(function, adds_in_any_order=True)


@cache
def _compiled(function: Callable[..., Any], adds_in_any_order: bool) -> Callable[..., Any]:
    from eval_core.common import compiling

    options = {"error_model": "numpy", "fastmath": {"reassoc"} if adds_in_any_order else False}
    helpers = _helpers_of(function)
    for helper in helpers:
        compiling.allow_calls_to(helper, **options)
    return compiling.compiled(function, helpers, **options)


def _helpers_of(function: Callable[..., Any]) -> list[Callable[..., Any]]:
    """Return the plain functions that a loop calls, directly or not."""
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    helpers = [helper for helper in named if inspect.isfunction(helper)]
    return [*helpers, *(further for helper in helpers for further in _helpers_of(helper))]


def _numbers_in(argument: object) -> int:
    if isinstance(argument, tuple):
        return sum(map(_numbers_in, argument))
    return argument.size if isinstance(argument, np.ndarray) else 0


def _read_only(argument: Any) -> Any:
    """Give arrays one layout and no right to write, as Numba compiles a loop anew for each kind of array."""
    if isinstance(argument, tuple):
        return type(argument)(*map(_read_only, argument))
    if not isinstance(argument, np.ndarray):
        return argument
    view = np.ascontiguousarray(argument).view()
    view.setflags(write=False)
    return view
