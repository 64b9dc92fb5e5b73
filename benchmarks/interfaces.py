"""Every command and Python entry point beside its floor: python -m benchmarks.interfaces [--scales S...]

A floor is what no implementation could avoid: reading the inputs once, and for a flow an empty flow too.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchmarks.harness import WORKSPACE, measure, print_table, time_command
from benchmarks.projects import NIGHTRANK, Project, prefect_home

SEED = 1  # The other benchmarks use seed 0.
PYTHON_CALLS = {
    "evaluate(lists)": "lists",
    "evaluate(Factors)": "factors",
    "evaluate(function)": "function",
    "compare": "three_models",
    "estimate_reward": "reward",
}
_READ = """
import duckdb, sys
for path in sys.argv[1:]:
    duckdb.sql(f"select max(columns(*)) from '{path}'").fetchall()
"""
_EMPTY_FLOW = "import eval_core.flows, prefect; prefect.flow(lambda: None)()"
_NIGHTLY = "from eval_core.flows import nightly; nightly(date='{}')"
_CHECK = "from eval_core.flows import retraining_check; retraining_check('good', 'fair', date='{}')"
LOG, GOOD, LISTS = "logs/*.parquet", "recs/good/*.parquet", "recs/*/*.parquet"

Row = tuple[str, float, float]  # what was timed, its seconds, and its floor's


def python(code: str, *arguments: str, folder: Path = WORKSPACE) -> float:
    return time_command(
        [sys.executable, "-c", code, *arguments], cwd=folder, variables=prefect_home()
    ).seconds


@cache
def empty_flow() -> float:
    """On Prefect's own temporary server. The first ever also creates its database."""
    return min(python(_EMPTY_FLOW) for _ in range(2))


def commands(project: Project) -> Iterator[Row]:
    date, user = ("--date", project.date), project.write_truth()

    @cache
    def reading(*paths: str) -> float:
        return min(python(_READ, *paths, folder=project.folder) for _ in range(2))

    def timed(*words: str) -> float:
        return project.command(*words).seconds

    (project.folder / "draft.toml").unlink(missing_ok=True)
    yield "init", timed("init", LOG, "-c", "draft.toml"), reading(LOG)
    yield "check", timed("check", *date), reading(LOG, LISTS)
    yield "run, loading the log", timed("run", *date), empty_flow() + reading(LOG, LISTS)
    yield "run, nothing changed", timed("run", *date), empty_flow()
    yield "run --no-prefect, nothing changed", timed("run", *date, "--no-prefect"), python("pass")
    values = "warehouse/runs/*/*/per_user/values/*.parquet"
    yield "gate, stored results", timed("gate", "good", "--baseline", "fair", *date), reading(values)
    new = ("--path", "recs/good/part-00000.parquet", "--trained-until", project.date)
    judged = project.command("gate", "new", "--baseline", "fair", *new, *date, statuses=(0, 3))
    yield "gate --path", judged.seconds, reading(LOG, new[1])
    yield "retraining_check", python(_CHECK.format(project.date), folder=project.folder), empty_flow()
    yield "sql", timed("sql", "from headline"), reading("warehouse/tables/headline.parquet")
    yield "report", timed("report"), reading("warehouse/tables/*metrics.parquet")
    yield "explain", timed("explain", user, "--model", "good", *date), reading(LOG, GOOD)
    yield "diff", timed("diff", "good", "fair"), reading(values)
    yield "export history", timed("export", "history", "history.parquet", *date), reading(LOG)
    yield "export candidates", timed("export", "candidates", "sets.parquet", *date), reading(LOG)
    yield "export truth", timed("export", "truth", "relevant.parquet", *date), reading(LOG)
    yield "score", timed("score", "truth.parquet", GOOD), reading("truth.parquet", GOOD)
    shutil.rmtree(project.folder / "warehouse" / "runs")
    nightly = python(_NIGHTLY.format(project.date), folder=project.folder)
    yield "nightly, log loaded", nightly, empty_flow() + reading(LOG, LISTS)
    floor = reading(LOG, values)
    yield "forget --user", timed("forget", "--user", user), floor
    yield "prune", timed("prune", "--before", "2100-01-01"), reading("warehouse/tables/*metrics.parquet")


def python_calls(project: Project) -> Iterator[Row]:
    for label, name in PYTHON_CALLS.items():
        ours, floor = (
            measure("benchmarks.entry_points:call", name, project.folder, is_floor, repeats=3).seconds
            for is_floor in (False, True)
        )
        yield label, ours, floor


def without_inputs(project: Project) -> Iterator[Row]:
    yield "--help", min(time_command([NIGHTRANK, "--help"]).seconds for _ in range(5)), python("pass")
    shutil.rmtree(demo := WORKSPACE / "demo", ignore_errors=True)
    yield "demo", time_command([NIGHTRANK, "demo", demo], variables=prefect_home()).seconds, empty_flow()
    yield "serve, until it answers", serving(project), empty_flow()


def serving(project: Project) -> float:
    project.configure(top="[schedule]\nport = 0")
    started = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([NIGHTRANK, "serve"], cwd=project.folder, env=prefect_home(), **pipes) as serve:
        next(line for line in serve.stdout if "http://" in line)
        seconds = time.perf_counter() - started
        serve.terminate()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", nargs="+", type=float, default=[0.002, 0.1], help="1 is 100M events")
    scales = parser.parse_args().scales
    projects = [Project(scale, string_ids, seed=SEED) for scale in scales for string_ids in (False, True)]
    cells: dict[str, list[str]] = {}
    for project in projects:
        project.prepare()
        for label, seconds, floor in (*commands(project), *python_calls(project)):
            print(f"{project.label}: {label} took {seconds:.3f} s, floor {floor:.3f} s", file=sys.stderr)
            cells.setdefault(label, []).append(f"{seconds:.3g} ({floor:.2g})")
    print(
        "Seconds, with the floor in brackets. Commands and flows include start-up; Python calls are warm.\n"
    )
    print_table(
        ["Scale", *(project.label for project in projects)], ([label, *row] for label, row in cells.items())
    )
    print_table(["Command", "Seconds", "Floor"], list(without_inputs(projects[0])))


if __name__ == "__main__":
    main()
