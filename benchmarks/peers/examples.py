"""Run an example of docs/libraries.md. `harness.measure` calls this in the library's environment."""

import os
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Any


def run(code: str, folder: str, package: str) -> Callable[[], dict[str, Any]]:
    """The example's `library_ndcg`, and the one metric of each result that it names `by_…`."""

    def call() -> dict[str, Any]:
        os.chdir(folder)
        del sys.argv[1:]  # RecBole takes settings from the command line.
        sys.modules["ray"] = None  # Only tuning needs it, and once started it contacts other hosts.
        names: dict[str, Any] = {}
        exec(code, names)
        results = {name: result for name, result in names.items() if name.startswith("by_")}
        return {
            "version": version(package),
            "library_ndcg": float(names["library_ndcg"]),
            "results": [
                [name.removeprefix("by_"), *result.summary.select("metric", "value").row(0)]
                for name, result in results.items()
            ],
        }

    return call
