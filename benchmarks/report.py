"""The time to write the report for a year of runs: python -m benchmarks.report."""

import datetime as dt
import shutil
import sys
from pathlib import Path

import polars as pl

from benchmarks.harness import WORKSPACE, print_table, time_command
from eval_core.configuration import read_configuration
from eval_core.pipeline.night.nightly import run_nightly
from eval_core.pipeline.project import duckdb_memory
from eval_core.simulation.demo import write_demo
from eval_core.warehouse.publishing import publish
from eval_core.warehouse.runs import Runs

FOLDER = WORKSPACE / "report"
DATES, REPEATS = 365, 5


def make_year() -> Path:
    """The demo's last run, with its summaries copied to each of the dates before it."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    demo = write_demo(FOLDER)
    configuration = read_configuration(demo.config)
    [run] = run_nightly(configuration, [demo.last_date]).runs
    tables = {file.stem: pl.read_parquet(file) for file in run.folder.glob("*.parquet")}
    runs = Runs(configuration.warehouse_folder)
    for days in range(1, DATES):
        (staged := FOLDER / "staged").mkdir()
        runs.commit(staged, demo.last_date - dt.timedelta(days=days), tables)
    publish(configuration.warehouse_folder, duckdb_memory(configuration))
    return demo.config


def main() -> None:
    config, out = make_year(), FOLDER / "report.html"
    command = [sys.executable, "-m", "eval_core", "report", out, "-c", config]
    timings = sorted((time_command(command) for _ in range(REPEATS)), key=lambda own: own.seconds)
    median = timings[REPEATS // 2]
    print(f"`nightrank report`, start-up included: the median of {REPEATS}\n")
    print_table(
        ["dates", "seconds", "peak GB", "page MB"],
        [[DATES, median.seconds, median.peak_gb, out.stat().st_size / 1e6]],
    )


if __name__ == "__main__":
    main()
