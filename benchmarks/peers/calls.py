"""What `harness.measure` runs in a peer's environment."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from benchmarks.peers import Reported


def means(name: str, frames: str | None, files: list[str], warm_up: list[str], *options: Any) -> Callable:
    """An adapter's `means` on frames of the named library, or of its own choice. Reading is off the clock."""
    adapter = _adapter(name)
    frames = frames or adapter.FRAMES
    prepared = getattr(adapter, "prepared", lambda *inputs: inputs)
    adapter.means(*prepared(*_read(frames, warm_up)), *options)
    inputs = prepared(*_read(frames, files))
    return lambda: adapter.means(*inputs, *options)


def per_user(name: str, cases: dict[str, list[str]], k: int) -> Callable:
    """An adapter's `per_user` for each case, or the name of the error that it raised."""
    adapter = _adapter(name)

    def outcome(files: list[str]) -> list[Reported] | str:
        inputs = _read(adapter.FRAMES, files)
        try:
            return adapter.per_user(*inputs, k)
        except Exception as error:
            return type(error).__name__

    return lambda: {case: outcome(files) for case, files in cases.items()}


def _adapter(name: str) -> ModuleType:
    return import_module(f"benchmarks.peers.{name}")


def _read(frames: str, files: list[str]) -> list[Any]:
    return files if frames == "paths" else [import_module(frames).read_parquet(file) for file in files]
