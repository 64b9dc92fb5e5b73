"""The report's size, and its share of a night: python -m benchmarks.report."""

import datetime as dt
import shutil
import sys
import time
from pathlib import Path
from statistics import median

import polars as pl

from benchmarks.harness import WORKSPACE, print_table, time_command
from eval_core.configuration import read_configuration
from eval_core.pipeline.night.nightly import run_nightly
from eval_core.pipeline.project import duckdb_memory
from eval_core.report.page import write_report
from eval_core.simulation.demo_shop import write_demo
from eval_core.warehouse.publishing import publish
from eval_core.warehouse.runs import Runs

FOLDER = WORKSPACE / "report"
CASES = ((3, 5), (3, 365), (12, 365))  # models, dates
REPEATS = 5


def fill_warehouse(config: Path, last: dt.date, dates: int) -> None:
    """Run the date before `last`, and copy its summaries to each of the dates before that."""
    configuration = read_configuration(config)
    [run] = run_nightly(configuration, [last - dt.timedelta(days=1)]).runs
    tables = {file.stem: pl.read_parquet(file) for file in run.folder.glob("*.parquet")}
    runs = Runs(configuration.warehouse_folder)
    for days in range(2, dates):
        (staged := FOLDER / "staged").mkdir()
        runs.commit(staged, last - dt.timedelta(days=days), tables)
    publish(configuration.warehouse_folder, duckdb_memory(configuration))


def seconds_to_write(warehouse: Path) -> float:
    start = time.perf_counter()
    write_report(warehouse, warehouse / "report.html")
    return time.perf_counter() - start


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    demo = write_demo(FOLDER)
    settings = demo.config.read_text()
    warehouse = FOLDER / "warehouse"
    rows = []
    for models, dates in CASES:
        shutil.rmtree(warehouse, ignore_errors=True)
        copies = (
            f'\n[models.copy{number}]\npath = "recs/{("svd", "als")[number % 2]}/{{date}}.npz"\n'
            for number in range(models - 3)
        )
        demo.config.write_text(settings + "".join(copies))
        fill_warehouse(demo.config, demo.last_date, dates)
        command = [sys.executable, "-m", "eval_core", "run", "--date", str(demo.last_date), "-c", demo.config]
        night = time_command(command).seconds
        seconds = median(seconds_to_write(warehouse) for _ in range(REPEATS))
        size = (warehouse / "report.html").stat().st_size / 1e6
        rows.append([models, dates, size, seconds, night, f"{seconds / night:.0%}"])
    print(f"The demo's shop. A night is one `nightrank run`, and the report's time a median of {REPEATS}.\n")
    print_table(["models", "dates", "page MB", "report s", "night s", "share"], rows)


if __name__ == "__main__":
    main()
