"""Publish what is committed: the tables, and the page beside them."""

from pathlib import Path

from eval_core.configuration import Configuration
from eval_core.pipeline.project import duckdb_memory
from eval_core.pipeline.steps import Steps
from eval_core.warehouse.publishing import DATABASE, publish
from eval_core.warehouse.runs import Runs


def publish_tables(configuration: Configuration, steps: Steps) -> list[str]:
    """Publish the tables, and return a sentence for each file that is left out."""
    warehouse = configuration.warehouse_folder
    return steps.run("Publishing", publish, warehouse, duckdb_memory(configuration), retry=True)


def publish_report(configuration: Configuration, steps: Steps) -> Path:
    """Write the warehouse's report.html, unless it is as new as the tables, and return it."""
    warehouse = configuration.warehouse_folder
    page = warehouse / "report.html"
    if not page.exists() or page.stat().st_mtime_ns < (warehouse / DATABASE).stat().st_mtime_ns:
        from eval_core.report.page import write_report

        steps.run("Writing the report", write_report, warehouse, page, retry=True)
    return page


def has_nightly_results(configuration: Configuration) -> bool:
    """Return whether there is a date to report on. The gate's runs alone make none."""
    runs = Runs(configuration.warehouse_folder)
    return any(runs.current(run.date) for run in runs.committed())
