"""Loading a log, against DuckDB's own `create table as`; and adding one day to a year's store.

python -m benchmarks.loading [--rows 20000000] [--repeats 3] [--only file|days|night]
"""

import argparse
import shutil
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from eval_core.common.sqlfiles import connect, literal
from eval_core.configuration.log import LogOptions
from eval_core.events.loading import LoadReport
from eval_core.events.store import EventStore

FOLDER = Path(".bench/loading")
DAYS = 365


def events(rows: int, days: int) -> str:
    """Return SQL for a log with a million users and a long tail of items, in order of time."""
    return f"""
        select
            (hash(i, 1) % 1000000)::bigint as user_id,
            ((hash(hash(i), 2) % 317) * (hash(hash(i, 3)) % 317))::bigint as item_id,
            timestamp '2025-01-01' + to_seconds(i * {days * 86400} // {rows}) as timestamp,
            ['view', 'view', 'view', 'cart', 'purchase'][1 + (hash(hash(i, 4)) % 5)::int] as event
        from range({rows}) as rows(i)
    """


def generated(name: str, query: str, options: str = "format csv") -> Path:
    path = FOLDER / name
    if not path.exists():
        with closing(connect()) as connection:
            connection.execute(f"copy ({query}) to {literal(FOLDER / 'unfinished')} ({options}, overwrite)")
        (FOLDER / "unfinished").rename(path)
    return path


def daily_files(rows: int, days: int) -> Path:
    by_day = f"select *, timestamp::date as day from ({events(rows, days)})"
    return generated(f"days-{rows}-{days}", by_day, "format csv, partition_by (day)")


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def empty_warehouse() -> Path:
    shutil.rmtree(FOLDER / "warehouse", ignore_errors=True)
    (FOLDER / "warehouse").mkdir(parents=True)
    return FOLDER / "warehouse"


def load(warehouse: Path, log: LogOptions, memory_limit: str = "4GB") -> LoadReport:
    with EventStore(warehouse, memory_limit=memory_limit) as store:
        report = store.load(log, FOLDER, "UTC")
        store.commit()
    return report


def create_table_as(warehouse: Path, pattern: Path) -> None:
    with closing(connect(warehouse / "plain.duckdb")) as connection:
        connection.execute(
            f"create table events as from read_csv({literal(pattern)}, hive_partitioning = false)"
        )


def first_load(label: str, pattern: str, rows: int, repeats: int, target: float) -> None:
    plain, ours, log = [], [], LogOptions(path=pattern)
    for _ in range(repeats):
        warehouse = empty_warehouse()
        plain.append(timed(partial(create_table_as, warehouse, FOLDER / pattern)))
        ours.append(timed(partial(load, warehouse, log)))
    if (loaded := load(warehouse, log).counts["events"]) != rows:
        raise SystemExit(f"loaded {loaded:,} of {rows:,} rows")
    print(f"{rows:,} rows of CSV in {label}, best of {repeats}")
    print(f"  DuckDB, create table as  {min(plain):6.2f} s")
    print(f"  nightrank                {min(ours):6.2f} s  {min(ours) / min(plain):.2f}× (target {target}×)")


def one_more_day(rows: int) -> None:
    folder, warehouse = daily_files(rows, DAYS + 1).name, empty_warehouse()
    print(f"{rows:,} rows in a file per day")
    steps = {"the first year": f"{folder}/day=2025-*", "one more day": folder, "nothing new": folder}
    for label, path in steps.items():
        start = time.perf_counter()
        report = load(warehouse, LogOptions(path=path))
        seconds = time.perf_counter() - start
        print(f"  {label:24} {seconds:6.2f} s  files read: {report.files_read}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["file", "days", "night"])
    arguments = parser.parse_args()
    rows, repeats, only = arguments.rows, arguments.repeats, arguments.only
    FOLDER.mkdir(parents=True, exist_ok=True)
    if only in (None, "file"):
        first_load("one file", generated(f"log-{rows}.csv", events(rows, DAYS)).name, rows, repeats, 1.4)
    if only in (None, "days"):
        first_load(f"{DAYS} files", f"{daily_files(rows, DAYS).name}/*/*.csv", rows, repeats, 2.5)
    if only in (None, "night"):
        one_more_day(2 * rows)
    shutil.rmtree(FOLDER / "warehouse")


if __name__ == "__main__":
    main()
