"""Tell a file's format by its content, whatever its name."""

from typing import Literal
from zipfile import ZipFile

from eval_core.errors import InputError
from eval_core.readers.sources import zips
from eval_core.readers.sources.file import File

Format = Literal["parquet", "arrow file", "arrow stream", "workbook", "duckdb", "text"]

_FORMATS: dict[bytes, Format] = {
    b"PAR1": "parquet",
    b"ARROW1\0\0": "arrow file",  # Feather is this too
    b"\xff\xff\xff\xff": "arrow stream",
    b"\xd0\xcf\x11\xe0": "workbook",  # .xls, or any workbook with a password
}
_UNSUPPORTED = {
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"FEA1\0\0\0\0": "a Feather file of version 1, and only version 2 is read",
    b"Obj\x01": "an Avro file",
    b"\x93NUMPY": "a NumPy array",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
}
_REMEDY = "Save it as CSV, Parquet or JSON Lines."


def format_of(file: File) -> Format:
    """Return the format of an unpacked file, or raise for one that is not supported."""
    head = file.head(16)
    for magic, file_format in _FORMATS.items():
        if head.startswith(magic):
            return file_format
    if head.startswith(b"SQLite format"):
        raise InputError(
            f"{file.name}: this is a SQLite database. Name it by a URL such as sqlite:///shop.db, with a `query`."
        )
    for magic, what in _UNSUPPORTED.items():
        if head.startswith(magic):
            raise InputError(f"{file.name}: this is {what}. {_REMEDY}")
    if head.startswith(zips.ZIP):
        _refuse_unless_workbook(file)
        return "workbook"
    return "duckdb" if head[8:12] == b"DUCK" and b"\0" in head[12:] else "text"


def _refuse_unless_workbook(file: File) -> None:
    with file.open_stored() as stream, ZipFile(stream) as archive:
        match zips.kind_of_zip(archive):
            case "workbook":
                zips.refuse_large(file.name, archive.infolist(), zips.MAX_WORKBOOK_BYTES, _REMEDY)
            case "npz":
                raise InputError(
                    f"{file.name}: this is NumPy's archive of arrays, and not a table. {_REMEDY} A model's "
                    "factors are read from a file whose name ends in .npz or .npz.zip."
                )
            case "files":
                raise InputError(f"{file.name}: this is a zip inside another archive. Unpack it first.")
