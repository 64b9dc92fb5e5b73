"""Open a zip of one file. Workbooks and NumPy's .npz files are zips too, and are left as they are."""

import posixpath
from contextlib import ExitStack
from typing import IO, Literal
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo, is_zipfile

from eval_core.errors import InputError

ZIP = (b"PK\x03\x04", b"PK\x05\x06")  # The second starts a zip without entries.
MAX_FILE_BYTES = 20 * 10**9
MAX_WORKBOOK_BYTES = 10**9  # A sheet is held in memory.
_ENCRYPTED = 0x1
_MOST_NAMED = 5

ZipKind = Literal["workbook", "npz", "files"]


def kind_of_zip(archive: ZipFile) -> ZipKind:
    """Return what a zip is, by the names of its entries."""
    names = set(archive.namelist())
    if names & {"xl/workbook.xml", "xl/workbook.bin"} or names >= {"mimetype", "content.xml"}:
        return "workbook"
    return "npz" if names and all(name.endswith(".npy") for name in names) else "files"


def unzipped(stream: IO[bytes], name: str, stack: ExitStack) -> IO[bytes]:
    """Return the one file of the zip `name`, or the zip itself if it is a format of its own."""
    try:
        # One that is cut short is left to its reader, which knows what it should have been.
        archive = stack.enter_context(ZipFile(stream)) if is_zipfile(stream) else None
        if archive and kind_of_zip(archive) == "files":
            return stack.enter_context(archive.open(_only_file(archive, name)))
    except NotImplementedError as error:
        raise InputError(f"{name}: the zip cannot be opened ({error}). Unpack it first.") from error
    stream.seek(0)
    return stream


def refuse_large(name: str, entries: list[ZipInfo], limit: int, remedy: str) -> None:
    """Raise if the entries unpack to more bytes than the limit, by the sizes that the zip states."""
    size = sum(entry.file_size for entry in entries)
    if size > limit:
        raise InputError(
            f"{name}: it unpacks to {size / 1e9:,.1f} GB, more than the limit of {limit / 1e9:g} GB. {remedy}"
        )


def _only_file(archive: ZipFile, name: str) -> ZipInfo:
    """Return the one file of a zip, or raise if there is no such file that can be unpacked."""
    files = [entry for entry in archive.infolist() if _is_file(entry)]
    if not files:
        raise InputError(f"{name}: the zip holds no file. Export it again.")
    if len(files) > 1:
        named = ", ".join(entry.filename for entry in files[:_MOST_NAMED])
        more = ", …" if len(files) > _MOST_NAMED else ""
        raise InputError(
            f"{name}: the zip holds {len(files):,} files ({named}{more}), and only a zip of one file can be "
            "read. Unpack it, and name the file or the folder."
        )
    if files[0].flag_bits & _ENCRYPTED:
        raise InputError(f"{name}: the zip has a password. Unpack it first.")
    if files[0].compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise InputError(f"{name}: the zip is compressed with a method other than deflate. Unpack it first.")
    refuse_large(name, files, MAX_FILE_BYTES, "Unpack it first.")
    return files[0]


def _is_file(entry: ZipInfo) -> bool:
    """Return whether an entry is neither a folder nor something that macOS adds."""
    is_added = entry.filename.startswith("__MACOSX/") or posixpath.basename(entry.filename) == ".DS_Store"
    return not entry.filename.endswith("/") and not is_added
