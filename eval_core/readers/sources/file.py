"""`File`, the piece in which every source hands over its rows."""

import gzip
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, cast
from urllib.parse import unquote
from zipfile import BadZipFile

import xxhash

from eval_core.errors import InputError
from eval_core.readers.sources import remote
from eval_core.readers.sources.remote import is_remote
from eval_core.readers.sources.zips import ZIP, unzipped

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK = 1 << 20
EMPTY = "empty"  # the content of a day or a table without rows
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True)
class File:
    """A file on this machine or behind a URL. `Fetched` is a file that does not exist until it is read."""

    name: str  # as the user would write it, without any password
    location: str  # an absolute path, or a URL
    _: KW_ONLY
    table: str | None = None  # the table that it belongs to, whose files are overwritten together
    version: str | None = None  # the version of that table
    is_queried: bool = False  # its source has applied `query` already
    is_volatile: bool = False  # its content may change while its stamp stays
    full_name: str | None = None  # with the folders that `name` shows as a variable
    former_content: str | None = None  # what version 0.2.0 knew a table's file by
    download: Path | None = None  # where a remote file's bytes are kept until it is unpacked

    @property
    def partitions(self) -> dict[str, str | None]:
        """The values that folders such as date=2026-03-01/ give to every row below them."""
        path = self.full_name or self.name
        pairs = (re.fullmatch(r"(\w+)=(.*)", folder) for folder in path.split("/")[:-1])
        return {pair[1]: None if pair[2] == _NULL_PARTITION else unquote(pair[2]) for pair in pairs if pair}

    def downloaded_once(self, scratch: Path) -> "File":
        """Return the file with a place for its download, so that it is hashed and read from the same bytes."""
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
        with self.open_stored() as stream:
            return stream.read(size)

    @contextmanager
    def open_stored(self) -> Iterator[IO[bytes]]:
        """Yield the bytes as they are stored."""
        with _refusing_faults(self.name), ExitStack() as stack:
            path = self._downloaded(stack) if is_remote(self.location) else Path(self.location)
            if path.is_fifo() or path.is_char_device():
                raise InputError(f"{self.name}: a pipe can be read only once. Save it to a file first.")
            yield stack.enter_context(path.open("rb"))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield the content, decompressed."""
        with ExitStack() as stack:
            stream = stack.enter_context(self.open_stored())
            if _magic(stream) in ZIP:
                stream = unzipped(stream, self.name, stack)
            magic = _magic(stream)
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
        """Return the file itself if it is local and not compressed or zipped, or else such a copy of it."""
        if not is_remote(self.location) and not self.head(4).startswith((_GZIP, _ZSTD, *ZIP)):
            return self
        copy = unused_path(scratch)
        with copy.open("wb") as target, self.open() as stream:
            shutil.copyfileobj(stream, target, CHUNK)
        if self.download:
            self.download.unlink(missing_ok=True)
        return File(self.name, str(copy), full_name=self.full_name)

    def _downloaded(self, stack: ExitStack) -> Path:
        path = self.download
        if path is None:
            path = unused_path(Path(stack.enter_context(TemporaryDirectory(prefix="nightrank-"))))
        if not path.exists():
            remote.download(self.location, path)
        return path


def hash_of(*facts: object) -> str:
    """Return a hash of simple values. Warehouses keep these, so it must never change."""
    return xxhash.xxh3_128_hexdigest(ascii(facts).encode())


def unused_path(scratch: Path) -> Path:
    return scratch / os.urandom(8).hex()


def _magic(stream: IO[bytes]) -> bytes:
    magic = stream.read(4)
    stream.seek(0)
    return magic


def damaged(name: str, error: BaseException) -> InputError:
    return InputError(f"{name}: the file is cut short or damaged ({error}). Export it again.")


@contextmanager
def _refusing_faults(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, BadZipFile, zlib.error, zstd.ZstdError) as error:
        raise damaged(name, error) from error
    except FileNotFoundError as error:
        raise InputError(f"{name}: there is no such file. Check the path.") from error
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(
            f"{name}: the file cannot be read ({error}). Check the path and its permissions."
        ) from error
