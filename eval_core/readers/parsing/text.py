"""Text files as UTF-8 with plain line ends, which is all that DuckDB reads reliably."""

import io
import math
import shutil
from pathlib import Path

from charset_normalizer import from_bytes

from eval_core.errors import InputError
from eval_core.readers.sources.file import CHUNK, File, unused_path

# In order of preference. Text that is valid UTF-8 is UTF-8, however odd it looks: ids are not prose.
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]


def plain_text(file: File, encoding: str | None, scratch: Path) -> Path:
    """Return the path of a local, unpacked file if it is plain already, or else of a plain copy."""
    encoding = encoding or _encoding(file)
    if encoding == "utf_8" and file.head(3) != b"\xef\xbb\xbf" and not any(b"\r" in c for c in file.chunks()):
        return Path(file.location)
    copy = unused_path(scratch)
    try:
        with file.open() as stream, copy.open("w", encoding="utf-8", newline="\n") as target:
            text = io.TextIOWrapper(stream, encoding)
            target.write(text.read(1).removeprefix("\ufeff"))
            shutil.copyfileobj(text, target, CHUNK)
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{file.name}: the file cannot be read as {encoding} ({error}). Set `encoding`."
        ) from error
    return copy


def _encoding(file: File) -> str:
    # The detector holds its input in memory, so it gets whole lines of the first chunk that is not ASCII.
    with file.open() as stream:
        sample = next((chunk for chunk in iter(lambda: stream.read(CHUNK), b"") if not chunk.isascii()), b"")
        sample += b"" if b"\0" in sample else stream.readline(CHUNK)
    if matches := from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False):
        return min((match.encoding for match in matches), key=_ENCODINGS.index)
    raise InputError(
        f"{file.name}: the file is not UTF-8, UTF-16 or Windows-1252 text. If it is text, set `encoding`."
    )
