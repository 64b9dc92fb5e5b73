"""Environments for peers, measurements in processes of their own, and tables of results.

Peers' environments import this module too, so it uses the standard library alone.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
WORKSPACE = ROOT / ".bench"
REQUIREMENTS = ROOT / "benchmarks" / "peers" / "requirements"
SLOW_SECONDS = 3.0  # a call that takes longer is not repeated

# A process inherits the peak memory of the one that starts it, so a small go-between starts each command.
_GO_BETWEEN = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[2:])
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(sys.argv[1], "w") as report:
    print(seconds, peak / 1e9, file=report)
sys.exit(status)
"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_gb: float  # resident memory of the largest process, its imports and inputs included
    values: Any  # what the timed call returned, or a command's standard output


def environment(peer: str) -> Path:
    """The interpreter of a peer's own environment, made once from peers/requirements/PEER.txt."""
    pins = REQUIREMENTS / f"{peer}.txt"
    folder = WORKSPACE / "environments" / peer
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        print(f"Installing {peer} in {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", pins], check=True)
        installed.write_text(pins.read_text())
    return python


def time_command(
    command: Sequence[str | Path],
    *,
    cwd: Path = ROOT,
    variables: Mapping[str, str] | None = None,
    statuses: Iterable[int] = (0,),
) -> Measurement:
    """One run of a command line, start-up included. An exit status outside `statuses` is an error."""
    with tempfile.NamedTemporaryFile("r") as report:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _GO_BETWEEN, report.name, *command],
            cwd=cwd,
            env={**os.environ, **(variables or {})},
            capture_output=True,
            text=True,
        )
        if done.returncode not in statuses:
            raise RuntimeError(f"{' '.join(map(str, command))} exited {done.returncode}:\n{done.stderr}")
        seconds, peak_gb = map(float, report.read().split())
    return Measurement(seconds, peak_gb, done.stdout)


def measure(
    prepare: str,
    *arguments: Any,
    peer: str | None = None,
    variables: Mapping[str, str] | None = None,
    repeats: int = 5,
    slow_seconds: float = SLOW_SECONDS,
) -> Measurement:
    """The best time of a call, in a new process: in a peer's environment, or else in this one.

    `prepare` names a function as "module:function". It is given `arguments` (JSON values; paths arrive
    as text), does whatever stays off the clock, and returns the call to time, whose result must be JSON
    too. A call that compiles code on first use should be warmed up there: a slow call runs only once.
    """
    python = environment(peer) if peer else sys.executable
    with tempfile.NamedTemporaryFile("r") as report:
        request = json.dumps([prepare, arguments, repeats, slow_seconds, report.name], default=str)
        process = time_command([python, "-m", "benchmarks.harness", request], variables=variables)
        seconds, values = json.load(report)
    return Measurement(seconds, process.peak_gb, values)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table. Floats keep three significant digits, and None leaves its cell empty."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print(flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"
    return "" if value is None else str(value)


def _measure_here(prepare: str, arguments: list[Any], repeats: int, slow_seconds: float, report: str) -> None:
    call = resolve_name(prepare)(*arguments)
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        values = call()
        best = min(best, time.perf_counter() - start)
        if best > slow_seconds:
            break
    Path(report).write_text(json.dumps([best, values], default=lambda array: array.tolist()))


if __name__ == "__main__":
    _measure_here(*json.loads(sys.argv[1]))
