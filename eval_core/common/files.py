"""Write a file or folder whole or not at all."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DRAFTS = ".*.tmp"  # the files that a killed `replacing` leaves


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `target` if the block ends without an error."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(8).hex()}.tmp")
    try:
        yield draft
        move_into_place(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()


def clear_drafts(target: Path) -> None:
    """Remove what killed writers of `target` left. The caller holds the lock that they held."""
    for draft in target.parent.glob(f".{glob.escape(target.name[:50])}.*.tmp"):
        draft.unlink(missing_ok=True)


def move_into_place(draft: Path, target: Path) -> None:
    """Rename a finished file or folder, so that not even a power cut leaves a part of it at `target`."""
    for path in (*draft.rglob("*"), draft):
        flush(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(target)
    flush(target.parent)


def flush(path: Path) -> None:
    """Make a file, or a folder's entries, outlast a power cut."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
