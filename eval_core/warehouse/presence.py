"""Tell a warehouse from a folder that holds none."""

from pathlib import Path


def has_warehouse(warehouse: Path) -> bool:
    return (warehouse / "events.duckdb").exists() or (warehouse / "runs").exists()
