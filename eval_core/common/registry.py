"""Classes that users can add to by name, such as tasks and baselines."""

from typing import TypeVar

from eval_core.errors import InputError

Registered = TypeVar("Registered", bound=type)


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith("eval_core.")


def register(registry: dict[str, Registered], name: str, cls: Registered, noun: str) -> None:
    """Add a class under its name. A user may define theirs again, but none may replace a built-in one."""
    if name in registry and is_built_in(registry[name]):
        raise InputError(
            f"The {noun} class {cls.__qualname__} is named '{name}', which is the name of a built-in {noun}. "
            "Choose another name."
        )
    registry[name] = cls
