"""A file system as a source: the files that a path, a glob or a folder names, on this machine or behind a URL."""

import glob
import os
import re

from eval_core.hiding import redact
from eval_core.readers.sources import folders, remote
from eval_core.readers.sources.file import File, unused_path
from eval_core.readers.sources.lakehouse import table_files
from eval_core.readers.sources.remote import is_remote
from eval_core.readers.sources.source import LogFetch, Source
from eval_core.readers.sources.variables import expand, shown_name

# What writers leave beside their data: _SUCCESS, .part-0.crc, half-written files.
_NOT_DATA = re.compile(r"^[._][^=]*$|\.(crc|tmp|partial|wal)$|_\$folder\$$")


class FileSystem(Source):
    """Local paths, and the URLs of every file system that fsspec knows."""

    def files(self) -> list[File]:
        """Return the data files that the path names or holds. Those of a Delta or Iceberg table are its live ones."""
        pattern = normal_path(expand(self.path))
        live_files = [] if "*" in pattern else table_files(pattern, self._location(pattern))
        if live_files:
            return live_files
        names = sorted({name for match in self.matches() for name in self._files_under(match)})
        locations = {name: self._location(name) for name in names}
        folders.refuse_table_files(locations.values())
        if names != [pattern]:
            folders.refuse_uncommitted(locations.values())
        # What the user spelled out counts as data whatever its name.
        spelled_out = set(pattern.split("/"))
        return [
            File(shown_name(name, self.path), location, full_name=redact(name))
            for name, location in locations.items()
            if not any(_NOT_DATA.search(piece) for piece in name.split("/") if piece not in spelled_out)
        ]

    def log_files(self, fetch: LogFetch) -> list[File]:
        downloads = unused_path(fetch.scratch)
        downloads.mkdir()
        return [file.downloaded_once(downloads) for file in self.files()]

    def matches(self) -> list[str]:
        pattern = expand(self.path)
        if is_remote(pattern):
            return remote.matching(pattern)
        return self._local_matches(normal_path(pattern))

    def _local_matches(self, pattern: str) -> list[str]:
        if os.path.exists(self.root / pattern):  # noqa: PTH110
            return [pattern]
        return sorted(glob.glob(pattern, root_dir=self.root, recursive=True))  # noqa: PTH207

    def _location(self, name: str) -> str:
        return name if is_remote(name) else str((self.root / name).absolute())

    def _files_under(self, name: str) -> list[str]:
        if is_remote(name):
            return remote.files_under(name)
        if not (self.root / name).is_dir():
            return [name]
        below = self._local_matches(f"{glob.escape(name)}/**")
        return [os.path.normpath(path) for path in below if (self.root / path).is_file()]


def normal_path(path: str) -> str:
    """Return a path or a URL in the one spelling by which its files are named."""
    return path.rstrip("/") if is_remote(path) else os.path.normpath(os.path.expanduser(path))  # noqa: PTH111
