"""Find the files that a path, glob, folder or URL names, and read their bytes."""

import glob
import gzip
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, cast
from urllib.parse import unquote

import xxhash

from eval_core.errors import InputError
from eval_core.hiding import redact
from eval_core.readers.sources import folders, remote
from eval_core.readers.sources.connections import is_database
from eval_core.readers.sources.remote import is_remote as is_remote
from eval_core.readers.sources.variables import expand, shown_name

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK = 1 << 20
EMPTY = "empty"  # the content of a day or a table without rows
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
# What writers leave beside their data: _SUCCESS, .part-0.crc, half-written files.
_NOT_DATA = re.compile(r"^[._][^=]*$|\.(crc|tmp|partial|wal)$|_\$folder\$$")


@dataclass(frozen=True)
class File:
    name: str  # as the user would write it, without any password
    location: str  # an absolute path, or a URL
    _: KW_ONLY
    table: str | None = None  # the table that it is a part of, whose parts are overwritten together
    version: str | None = None  # that table's
    is_queried: bool = False  # its source has applied `query` already
    is_volatile: bool = False  # its content may change while its stamp stays
    full_name: str | None = None  # with the folders that `name` shows as a variable
    former_content: str | None = None  # what version 0.2.0 knew a table's file by
    download: Path | None = None  # where a remote file's bytes are kept until it is unpacked

    @property
    def needs_unpacking(self) -> bool:
        """Whether it must be copied to this machine to be read."""
        return is_remote(self.location)

    @property
    def partitions(self) -> dict[str, str | None]:
        """The values that folders such as date=2026-03-01/ give to every row below them."""
        path = self.full_name or self.name
        pairs = (re.fullmatch(r"(\w+)=(.*)", folder) for folder in path.split("/")[:-1])
        return {pair[1]: None if pair[2] == _NULL_PARTITION else unquote(pair[2]) for pair in pairs if pair}

    def downloaded_once(self, scratch: Path) -> "File":
        """Return the file such that hashing and then unpacking it share one download, and so one content."""
        return replace(self, download=unused_path(scratch))

    def stamp(self) -> str:
        """Return a hash that changes whenever the content may have, without reading the content."""
        if is_remote(self.location):
            return hash_of(self.name, remote.version(self.location))
        with _refusing_faults(self.name):
            status = Path(self.location).stat()
        return hash_of(self.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def head(self, size: int) -> bytes:
        """Return the first bytes, as stored. A remote file is downloaded whole, so unpack it first."""
        with _refusing_faults(self.name), self._stored() as stream:
            return stream.read(size)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield the content, decompressed."""
        with _refusing_faults(self.name), ExitStack() as stack:
            stream = stack.enter_context(self._stored())
            magic = stream.read(4)
            stream.seek(0)
            if magic.startswith(_GZIP):
                stream = cast(IO[bytes], stack.enter_context(gzip.open(stream)))
            elif magic.startswith(_ZSTD):
                stream = cast(IO[bytes], stack.enter_context(zstd.open(stream)))
            yield stream

    def chunks(self) -> Iterator[bytes]:
        with self.open() as stream:
            while chunk := stream.read(CHUNK):
                yield chunk

    def content(self) -> str:
        """Return a hash of the content and its partition, which compressing or renaming does not change."""
        content = xxhash.xxh3_128()
        for chunk in self.chunks():
            content.update(chunk)
        # Warehouses keep this hash, so it must never change.
        partitions = {
            key: _NULL_PARTITION if value is None else value for key, value in self.partitions.items()
        }
        return hash_of(content.hexdigest(), partitions)

    def unpacked(self, scratch: Path) -> "File":
        """Return the file itself if it is local and not compressed, or else such a copy of it."""
        if not is_remote(self.location) and not self.head(4).startswith((_GZIP, _ZSTD)):
            return self
        copy = unused_path(scratch)
        with copy.open("wb") as target, self.open() as stream:
            shutil.copyfileobj(stream, target, CHUNK)
        if self.download:
            self.download.unlink(missing_ok=True)
        return File(self.name, str(copy), full_name=self.full_name)

    @contextmanager
    def _stored(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            if is_remote(self.location):
                path = self.download or unused_path(
                    Path(stack.enter_context(TemporaryDirectory(prefix="nightrank-")))
                )
                if not path.exists():
                    remote.download(self.location, path)
            elif (path := Path(self.location)).is_fifo() or path.is_char_device():
                raise InputError(f"{self.name}: a pipe can be read only once. Save it to a file first.")
            yield stack.enter_context(path.open("rb"))


def hash_of(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())


def unused_path(scratch: Path) -> Path:
    return scratch / os.urandom(8).hex()


def matching(pattern: str, root: Path = Path()) -> list[str]:
    """Return the files and folders that a path, a glob or a URL names, in order. There may be none."""
    if is_database(pattern) or (pattern := expand(pattern)).startswith("iceberg://"):
        return []
    if is_remote(pattern):
        return remote.matching(pattern)
    pattern = _normal(pattern)
    if os.path.exists(root / pattern):  # noqa: PTH110
        return [pattern]
    return sorted(glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207


def find_files(pattern: str, root: Path = Path(), query: str | None = None) -> list[File]:
    """Return the data files that a pattern names, with those in the folders that it names.

    For a table, they are its live files. For a database, there is one: the result of `query`.
    """
    # These sources are built on `File`.
    if is_database(pattern):
        from eval_core.readers.sources.databases import Database

        return [Database(pattern, root, query).whole()]
    from eval_core.readers.sources.lakehouse import table_parts

    written, pattern = pattern, expand(pattern)
    if "*" not in pattern and (parts := table_parts(_normal(pattern), _location(_normal(pattern), root))):
        return parts
    names = sorted({name for match in matching(pattern, root) for name in _files_under(match, root)})
    locations = {name: _location(name, root) for name in names}
    folders.refuse_table_files(locations.values())
    if names != [_normal(pattern)]:
        folders.refuse_uncommitted(locations.values())
    # What the user spelled out counts as data whatever its name.
    spelled_out = set(_normal(pattern).split("/"))
    return [
        File(shown_name(name, written), location, full_name=redact(name))
        for name, location in locations.items()
        if not any(_NOT_DATA.search(part) for part in name.split("/") if part not in spelled_out)
    ]


def require_files(pattern: str, root: Path = Path(), query: str | None = None) -> list[File]:
    if files := find_files(pattern, root, query):
        return files
    raise no_files(pattern)


def no_files(pattern: str) -> InputError:
    return InputError(f"{redact(pattern)}: no such file, or no data file in it. Check the path.")


def covers(pattern: str, name: str, *, exactly: bool = True) -> bool:
    """Return whether a pattern would name a file if that were there: as a glob, as a folder, or else `exactly`."""
    expanded = _normal(pattern if is_database(pattern) else expand(pattern))
    name = shown_name(_normal(name), pattern)
    # A variable that holds a glob is in no file's name.
    spellings = {shown_name(expanded, pattern), redact(expanded)}
    if name in spellings:
        return exactly
    forms = [form for text in spellings for form in (text.replace("**/", "*"), glob.escape(text))]
    return expanded == "." or any(fnmatchcase(name, form) or fnmatchcase(name, f"{form}/*") for form in forms)


def fingerprint(path: str, query: str | None = None) -> str:
    """Return a hash of what a file, glob, folder or URL holds, whatever the names and times of its files."""
    return hash_of(*sorted(file.content() for file in require_files(path, query=query)))


def _location(name: str, root: Path) -> str:
    return name if is_remote(name) else str((root / name).absolute())


def _normal(path: str) -> str:
    return path.rstrip("/") if is_remote(path) else os.path.normpath(os.path.expanduser(path))  # noqa: PTH111


def _files_under(name: str, root: Path) -> list[str]:
    if is_remote(name):
        return remote.files_under(name)
    if not (root / name).is_dir():
        return [name]
    below = matching(f"{glob.escape(name)}/**", root)
    return [os.path.normpath(path) for path in below if (root / path).is_file()]


@contextmanager
def _refusing_faults(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
        raise InputError(f"{name}: the file is cut short or damaged ({error}). Export it again.") from error
    except FileNotFoundError as error:
        raise InputError(f"{name}: there is no such file. Check the path.") from error
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"{name}: cannot be read ({error}). Check the path and its permissions.") from error
