"""Files for a dashboard that keeps a DuckDB connection open: JSON Lines, and a database of views over them.

DuckDB opens a Parquet or DuckDB file twice for a query, and misreads one that is replaced in between.
It opens these once.
"""

from contextlib import closing
from pathlib import Path

from eval_core.common.files import replacing
from eval_core.common.sqlfiles import connect, literal
from eval_core.configuration import Configuration
from eval_core.warehouse.publishing import publishing_lock, summary_tables
from eval_core.warehouse.querying import published


def write_dashboard(configuration: Configuration) -> None:
    folder, warehouse = (
        Path(configuration.locate(configuration.publish.dashboard or "")),
        configuration.warehouse_folder,
    )
    with (
        publishing_lock(warehouse),
        published(warehouse) as results,
        replacing(folder / "dashboard.duckdb") as database,
        closing(connect(database)) as views,
    ):
        for table in summary_tables(large=False):
            with replacing(file := folder / f"{table.name}.jsonl") as draft:
                results.execute(f"copy {table.name} to {literal(draft)} (format json)")
            described = results.execute(f"describe {table.name}").fetchall()
            columns = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind, *_ in described)
            settings = f"format = 'nd', hive_partitioning = false, columns = {{{columns}}}"
            views.execute(f"create view {table.name} as from read_json({literal(file)}, {settings})")
            table.describe(views, "view")
