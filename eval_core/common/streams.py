"""Standard output and error that a closed pipe or a poor encoding cannot turn into a fault of the work."""

import io
import os
import sys
from pathlib import Path
from typing import Any, TextIO


class _Pipe(io.FileIO):
    """Drops what is written once its reader has gone, as `head` does. Any other fault is raised once."""

    _has_failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self._has_failed else super().write(data)
        except OSError as error:
            self._has_failed = True
            if not isinstance(error, ConnectionError):
                raise
            return len(data)


def make_streams_forgiving() -> None:
    """Replace `sys.stdout` and `sys.stderr`. Call it before anything is printed."""
    sys.stdout = _forgiving(sys.stdout)
    sys.stderr = _forgiving(sys.stderr)


def _forgiving(stream: Any) -> TextIO:
    if stream is None:  # It was closed before we started.
        return Path(os.devnull).open("w", encoding="utf-8", errors="backslashreplace")
    # A terminal keeps its buffer, which on Windows is no ordinary file.
    buffer = (
        stream.buffer if stream.isatty() else io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    )
    # An id that the encoding lacks should not stop a result from being printed.
    return io.TextIOWrapper(
        buffer,
        stream.encoding,
        "backslashreplace",
        line_buffering=stream.line_buffering or stream.write_through,
    )
