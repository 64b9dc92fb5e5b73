"""Paths, globs, folders and URLs become files, and files become bytes."""

import glob
import gzip
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import unquote

import xxhash

from eval_core.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK = 1 << 20
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
# What writers leave beside their data: _SUCCESS, _temporary/, .part-0.crc, half-written files.
_NOT_DATA = re.compile(r"^[._][^=]*$|\.(crc|tmp|partial|wal)$|_\$folder\$$")


@dataclass(frozen=True)
class File:
    name: str  # as the user would write it
    location: str  # an absolute path, or a URL

    @property
    def partitions(self) -> dict[str, str]:
        """The values that folders such as date=2026-03-01/ give to every row below them."""
        folders = (re.fullmatch(r"(\w+)=(.*)", folder) for folder in self.name.split("/")[:-1])
        return {found[1]: unquote(found[2]) for found in folders if found}

    def stamp(self) -> str:
        """Changes whenever the content may have, and costs no read."""
        with _refusing_faults(self.name):
            if is_remote(self.location):
                return hash_of(self.name, _filesystem(self.location).ukey(self.location))
            status = Path(self.location).stat()
        return hash_of(self.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def head(self, size: int) -> bytes:
        """The first bytes, as stored."""
        with _refusing_faults(self.name), self._stored() as stream:
            return stream.read(size)

    @property
    def is_compressed(self) -> bool:
        return self.head(4).startswith((_GZIP, _ZSTD))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, decompressed."""
        magic = self.head(4)
        with _refusing_faults(self.name), ExitStack() as stack:
            stream = stack.enter_context(self._stored())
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
        """A hash that compressing or renaming does not change. The same bytes in another partition are other rows."""
        content = xxhash.xxh3_128()
        for chunk in self.chunks():
            content.update(chunk)
        return hash_of(content.hexdigest(), self.partitions)

    def unpacked(self, scratch: Path) -> "File":
        """The file itself if it is local and not compressed, or else such a copy of it."""
        if not is_remote(self.location) and not self.is_compressed:
            return self
        copy = unused_path(scratch)
        with copy.open("wb") as target, self.open() as stream:
            shutil.copyfileobj(stream, target, CHUNK)
        return File(self.name, str(copy))

    def _stored(self) -> IO[bytes]:
        if is_remote(self.location):
            return cast(IO[bytes], _filesystem(self.location).open(self.location))
        if (path := Path(self.location)).is_fifo() or path.is_char_device():
            raise InputError(f"{self.name}: a pipe can be read only once. Save it to a file first.")
        return path.open("rb")


def is_remote(path: str) -> bool:
    return re.match(r"[a-z][a-z0-9+]+://", path) is not None


def hash_of(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())


def unused_path(scratch: Path) -> Path:
    return scratch / os.urandom(8).hex()


def matching(pattern: str, root: Path = Path()) -> list[str]:
    """The files and folders that a path, a glob or a URL names, in order. There may be none."""
    if is_remote(pattern):
        with _refusing_faults(pattern):
            remote = _filesystem(pattern)
            return sorted(remote.unstrip_protocol(path) for path in remote.glob(pattern.rstrip("/")))
    pattern = _normal(pattern)
    if os.path.exists(root / pattern):  # noqa: PTH110
        return [pattern]
    return sorted(glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207


def find_files(pattern: str, root: Path = Path()) -> list[File]:
    """The data files that a pattern names, with those in the folders that it names."""
    names = [name for match in matching(pattern, root) for name in _files_under(match, root)]
    # What the user spelled out counts as data whatever its name.
    spelled_out = set(_normal(pattern).split("/"))
    return [
        File(name, name if is_remote(name) else str((root / name).absolute()))
        for name in sorted(set(names))
        if not any(_NOT_DATA.search(part) for part in name.split("/") if part not in spelled_out)
    ]


def require_files(pattern: str, root: Path = Path()) -> list[File]:
    if files := find_files(pattern, root):
        return files
    raise no_files(pattern)


def no_files(pattern: str) -> InputError:
    return InputError(f"{pattern}: no such file, or no data file in it. Check the path.")


def covers(pattern: str, name: str, *, exactly: bool = True) -> bool:
    """Whether a pattern would name a file if that were there: as a glob, as a folder, or else `exactly`."""
    pattern, name = _normal(pattern), _normal(name)
    if pattern == name:
        return exactly
    forms = (pattern.replace("**/", "*"), glob.escape(pattern))
    return pattern == "." or any(fnmatchcase(name, form) or fnmatchcase(name, f"{form}/*") for form in forms)


def fingerprint(path: str) -> str:
    """A hash of what a file, glob, folder or URL holds, whatever the names and times of its files."""
    return hash_of(*sorted(file.content() for file in require_files(path)))


def _normal(path: str) -> str:
    return path.rstrip("/") if is_remote(path) else os.path.normpath(os.path.expanduser(path))  # noqa: PTH111


def _files_under(name: str, root: Path) -> list[str]:
    if is_remote(name):
        with _refusing_faults(name):
            remote = _filesystem(name)
            return [remote.unstrip_protocol(path) for path in remote.find(name) if not path.endswith("/")]
    if not (root / name).is_dir():
        return [name]
    below = matching(f"{glob.escape(name)}/**", root)
    return [os.path.normpath(path) for path in below if (root / path).is_file()]


def _filesystem(url: str) -> Any:
    import fsspec

    try:
        # A process that serves night after night must see new files.
        return fsspec.filesystem(url.split("://")[0], use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise InputError(f"{url}: {error}. For s3://, install nightrank's s3 extra.") from error


@contextmanager
def _refusing_faults(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
        raise InputError(f"{name}: the file is cut short or damaged ({error}). Export it again.") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{name}: cannot be read ({error}). Check the path and its permissions.") from error
    except Exception as error:
        # Each storage client has errors of its own. A bare OSError may pass, and is left for a retry.
        if is_remote(name) and not isinstance(error, OSError | InputError):
            raise InputError(f"{name}: cannot be read ({error}). Check the URL and credentials.") from error
        raise
