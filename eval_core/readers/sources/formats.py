"""Tell a file's format by its first bytes, whatever its name."""

from typing import Literal

from eval_core.errors import InputError
from eval_core.readers.sources.file import File

_UNSUPPORTED = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"SQLite format": "a SQLite database",
    b"ARROW1": "an Arrow file",
    b"Obj\x01": "an Avro file",
    b"\x93NUMPY": "a NumPy array",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
}


def format_of(file: File) -> Literal["parquet", "duckdb", "text"]:
    """Return the format of an unpacked file, or raise for one that is not supported."""
    head = file.head(16)
    for magic, what in _UNSUPPORTED.items():
        if head.startswith(magic):
            raise InputError(f"{file.name}: this is {what}. Save it as CSV, Parquet or JSON Lines.")
    if head.startswith(b"PAR1"):
        return "parquet"
    return "duckdb" if head[8:12] == b"DUCK" and b"\0" in head[12:] else "text"
