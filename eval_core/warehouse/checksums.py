"""Checksums of a run's per-user files. Parquet has none of its own, so a damaged page may decode to wrong values."""

import json
from functools import lru_cache
from pathlib import Path

import xxhash

from eval_core.common.files import replacing

FILE = "checksums.json"
Checksums = dict[str, list[str]]  # by TABLE/FILE. A file that is being rewritten may have either of two.


def checksum(file: Path) -> str:
    status = file.stat()
    return _checksum(file, status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=4096)
def _checksum(file: Path, *_version: int) -> str:
    digest = xxhash.xxh3_64()
    with file.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def matches(file: Path, valid: list[str]) -> bool:
    return file.is_file() and checksum(file) in valid


def name_of(file: Path) -> str:
    return f"{file.parent.name}/{file.name}"


def read(folder: Path) -> Checksums | None:
    """Return the folder's checksums. Runs of format 1 have none, and a damaged list counts as none."""
    try:
        return dict(json.loads((folder / FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def are_stale(folder: Path) -> bool:
    """Return whether a listed file is gone, or was written after the list."""
    files = [folder / name for name in read(folder) or ()]
    return any(
        not file.is_file() or file.stat().st_mtime_ns > (folder / FILE).stat().st_mtime_ns for file in files
    )


def write(folder: Path, checksums: Checksums) -> None:
    with replacing(folder / FILE) as draft:
        draft.write_text(json.dumps(checksums))


def record(folder: Path) -> None:
    if files := sorted(folder.glob("*/*.parquet")):
        write(folder, {name_of(file): [checksum(file)] for file in files})


def allow(file: Path, draft: Path) -> None:
    """Let a file have a draft's content from now on. Call this first, so that a kill leaves it valid either way."""
    folder = file.parent.parent
    if checksums := read(folder):
        write(folder, checksums | {name_of(file): [checksum(file), checksum(draft)]})
