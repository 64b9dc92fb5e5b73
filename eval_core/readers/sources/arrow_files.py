"""Arrow files, Feather files and Arrow streams. They are read through a Parquet copy, which keeps their types."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from eval_core.errors import InputError, first_line
from eval_core.readers.sources.file import File, unused_path
from eval_core.readers.sources.formats import format_of


def with_arrow_as_parquet(file: File, scratch: Path) -> File:
    """Return a Parquet copy of an unpacked Arrow file or stream, and any other file as it is."""
    file_format = format_of(file)
    if file_format not in ("arrow file", "arrow stream"):
        return file
    copy = unused_path(scratch)
    try:
        if file_format == "arrow file":
            rows = pl.scan_ipc(file.location, glob=False, hive_partitioning=False)
        else:
            with file.open_stored() as stream:
                rows = pl.read_ipc_stream(stream).lazy()
        rows.sink_parquet(copy, compression="lz4", statistics=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if "No space left" in str(error):  # a fault of the machine
            raise
        raise InputError(
            f"{file.name}: the Arrow data is cut short, damaged or of a type that cannot be read "
            f"({first_line(error)}). Export it again, or save it as Parquet."
        ) from error
    return replace(file, location=str(copy))
