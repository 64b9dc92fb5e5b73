"""Loading a log, against DuckDB's own `create table as`; and adding one day to a year's store.

python -m benchmarks.loading [--rows 20000000] [--repeats 3] [--only csv|day]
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
TARGET = 1.5
DAYS = 365


def events(rows: int, days: int) -> str:
    """A million users and a long tail of items, in order of time."""
    return f"""
        select
            hash(i, 1) % 1000000 as user_id,
            (hash(hash(i), 2) % 317) * (hash(hash(i, 3)) % 317) as item_id,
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


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def empty_warehouse() -> Path:
    shutil.rmtree(FOLDER / "warehouse", ignore_errors=True)
    (FOLDER / "warehouse").mkdir()
    return FOLDER / "warehouse"


def load(warehouse: Path, paths: list[str], *, summarise: bool = False) -> LoadReport:
    with EventStore(warehouse) as store:
        report = store.load(LogOptions(path=paths), FOLDER, "UTC")
        if summarise:
            store.summarise()
        store.commit()
    return report


def create_table_as(warehouse: Path, log: Path) -> None:
    with closing(connect(warehouse / "plain.duckdb")) as connection:
        connection.execute(f"create table events as from {literal(log)}")


def one_large_file(rows: int, repeats: int) -> None:
    log = generated(f"log-{rows}.csv", events(rows, DAYS))
    plain, ours = [], []
    for _ in range(repeats):
        warehouse = empty_warehouse()
        plain.append(timed(partial(create_table_as, warehouse, log)))
        ours.append(timed(partial(load, warehouse, [log.name])))
    report = load(warehouse, [log.name])
    if report.counts["events"] != rows:
        raise SystemExit(f"loaded {report.counts['events']:,} of {rows:,} rows")
    print(f"{rows:,} rows, {log.stat().st_size / 1e6:,.0f} MB of CSV, best of {repeats}")
    print(f"  DuckDB, create table as  {min(plain):6.2f} s")
    print(f"  nightrank                {min(ours):6.2f} s  {min(ours) / min(plain):.2f}× (target {TARGET}×)")
    print(f"  summarising its minutes  {timed(lambda: load(warehouse, [log.name], summarise=True)):6.2f} s")


def one_more_day(rows: int) -> None:
    by_day = f"select *, timestamp::date as day from ({events(rows, DAYS + 1)})"
    folder = generated(f"days-{rows}", by_day, "format csv, partition_by (day)")
    year = [f"{folder.name}/day=2025-*"]
    warehouse = empty_warehouse()
    print(f"{rows:,} rows in a file per day, loaded and summarised")
    for label, paths in (
        ("the first year", year),
        ("one more day", [folder.name]),
        ("nothing new", [folder.name]),
    ):
        start = time.perf_counter()
        report = load(warehouse, paths, summarise=True)
        seconds = time.perf_counter() - start
        print(
            f"  {label:24} {seconds:6.2f} s  files read: {report.files_read}, unchanged: {report.files_unchanged}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["csv", "day"])
    arguments = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    if arguments.only != "day":
        one_large_file(arguments.rows, arguments.repeats)
    if arguments.only != "csv":
        one_more_day(arguments.rows)
    shutil.rmtree(FOLDER / "warehouse")


if __name__ == "__main__":
    main()
