"""Loading a log from Postgres, against the driver's bare read; and the night after.

python -m benchmarks.postgres [--rows 10000000] [--days 30]
"""

import argparse
import datetime as dt
import re
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

from benchmarks import loading
from eval_core.common.sqlfiles import connect
from eval_core.configuration.log import LogOptions
from tests.support import postgres

QUERY = "select * from events where timestamp >= {start} and timestamp < {end}"


def bare_read(database: postgres.Database) -> int:
    with database.connect() as connection, connection.cursor() as cursor:
        cursor.execute("select * from events")
        return sum(batch.num_rows for batch in cursor.fetch_record_batch())


def load(url: str, warehouse: Path) -> tuple[float, float, int]:
    """Return the seconds, the process's peak memory in GB, and the stored events."""
    log = LogOptions.model_validate({"path": url, "query": QUERY, "from": dt.date(2025, 1, 1)})
    start = time.perf_counter()
    report = loading.load(warehouse, log, memory_limit="2GB")  # DuckDB's share by default
    seconds = time.perf_counter() - start
    [peak] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return seconds, int(peak) * 1024 / 1e9, report.counts["events"]


def rows_sent(database: postgres.Database) -> int:
    time.sleep(1)  # for the closed connection's statistics
    query = "select seq_tup_read + idx_tup_fetch from pg_stat_user_tables where relname = 'events'"
    return int(database.rows(query)[0][0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--days", type=int, default=30)
    arguments = parser.parse_args()
    with postgres.cluster() as server:
        database = postgres.Database(f"{server}/postgres")
        with (
            closing(connect()) as source,
            database.connect(autocommit=True) as target,
            target.cursor() as cursor,
        ):
            cursor.adbc_ingest(
                "events", source.sql(loading.events(arguments.rows, arguments.days)).to_arrow_reader()
            )
        database.run("create index on events (timestamp)")
        database.run("vacuum analyze events")
        bare, warehouse = (
            min(loading.timed(lambda: bare_read(database)) for _ in range(2)),
            loading.empty_warehouse(),
        )
        print(f"{arguments.rows:,} rows over {arguments.days} days\n  the driver's bare read  {bare:6.2f} s")
        for label in ("the first load", "the next night"):
            before = rows_sent(database)
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                seconds, peak, events = process.submit(load, database.url, warehouse).result()
            if events != arguments.rows:
                raise SystemExit(f"loaded {events:,} of {arguments.rows:,} rows")
            read = rows_sent(database) - before
            print(f"  {label:23} {seconds:6.2f} s  {seconds / bare:.2f}×  {peak:.2f} GB  rows read: {read:,}")


if __name__ == "__main__":
    main()
