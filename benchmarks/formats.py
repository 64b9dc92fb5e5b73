"""Reading the same lists from each format of file.

python -m benchmarks.formats [--rows 10000000]
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import polars as pl

from benchmarks.harness import environment, measure, print_table, time_command
from eval_core.readers.tables.table import open_table

LENGTH = 100
SHEET_ROWS = 1_000_000  # A sheet holds little more.
_WRITE_SHEET = "import sys, polars; polars.read_parquet(sys.argv[1]).write_excel(sys.argv[2])"


def lists(rows: int) -> pl.DataFrame:
    row = np.arange(rows)
    items = np.random.default_rng(0).integers(100_000, size=rows)
    return pl.DataFrame({"user_id": row // LENGTH, "item_id": items, "rank": row % LENGTH + 1})


def write_files(rows: pl.DataFrame, folder: Path) -> list[Path]:
    parquet, arrow, stream, csv, zipped, workbook = (
        folder / f"lists.{suffix}" for suffix in ("parquet", "arrow", "arrows", "csv", "csv.zip", "xlsx")
    )
    rows.write_parquet(parquet)
    rows.write_ipc(arrow, compression="lz4")
    rows.write_ipc_stream(stream)
    rows.write_csv(csv)
    with ZipFile(zipped, "w", ZIP_DEFLATED) as archive:
        archive.write(csv, csv.name)
    files = [parquet, arrow, stream, csv, zipped]
    if len(rows) > SHEET_ROWS:
        return files
    time_command([environment("xlsxwriter"), "-c", _WRITE_SHEET, parquet, workbook])
    return [*files, workbook]


def reading(path: str) -> Callable[[], list[int]]:
    def read() -> list[int]:
        with open_table(path, "lists") as table:
            return list(table.rows.collect().cast(pl.Int64).sum().row(0))

    return read


def main() -> None:
    parser = argparse.ArgumentParser(description="Reading the same lists from each format of file.")
    parser.add_argument("--rows", type=int, default=10_000_000)
    table = []
    for size in sorted({SHEET_ROWS, parser.parse_args().rows}):
        rows = lists(size)
        with tempfile.TemporaryDirectory() as folder:
            for file in write_files(rows, Path(folder)):
                read = measure("benchmarks.formats:reading", file)
                if tuple(read.values) != rows.sum().row(0):
                    raise SystemExit(f"{file.name} was read as other rows than were written.")
                table.append([f"{size:,}", file.name, file.stat().st_size / 1e6, read.seconds, read.peak_gb])
    print_table(["Rows", "File", "MB", "Seconds", "Peak GB"], table)


if __name__ == "__main__":
    main()
