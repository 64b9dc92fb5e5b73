"""Text files become UTF-8 with plain line ends, which is all that DuckDB reads reliably."""

import codecs
import io
import math
import shutil
from pathlib import Path

from charset_normalizer import from_bytes

from eval_core.errors import InputError
from eval_core.readers.sources.files import CHUNK, File, unused_path

# In order of trust. Text that is valid UTF-8 is UTF-8, however odd it looks: ids are not prose.
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]


def plain_text(file: File, encoding: str | None, scratch: Path) -> Path:
    """The local, unpacked file itself where it is plain already, or else a plain copy."""
    sample, has_returns = _survey(file)
    encoding = encoding or _encoding(file.name, sample)
    try:
        if (
            codecs.lookup(encoding).name == "utf-8"
            and not has_returns
            and not sample.startswith(codecs.BOM_UTF8)
        ):
            return Path(file.location)
        return _rewritten(file, encoding, unused_path(scratch))
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{file.name}: not readable as {encoding} ({error}). Set `encoding`.") from error


def _survey(file: File) -> tuple[bytes, bool]:
    """The first stretch that is more than ASCII, however late it comes, and whether a line ends in CR."""
    sample, has_returns = b"", False
    with file.open() as stream:
        while chunk := stream.read(CHUNK):
            if not sample and not chunk.isascii():
                # End on a whole line, and so on a whole character; UTF-16 also needs an even length.
                chunk += stream.readline(CHUNK)
                sample = chunk = chunk + stream.read(len(chunk) % 2 if b"\0" in chunk else 0)
            has_returns = has_returns or b"\r" in chunk
    return sample, has_returns


def _encoding(name: str, sample: bytes) -> str:
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise InputError(f"{name}: not UTF-8, UTF-16 or Windows-1252 text. If it is text, set `encoding`.")
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def _rewritten(file: File, encoding: str, copy: Path) -> Path:
    with file.open() as stream, copy.open("w", encoding="utf-8", newline="\n") as target:
        text = io.TextIOWrapper(stream, encoding)
        target.write(text.read(1).removeprefix("\ufeff"))
        shutil.copyfileobj(text, target, CHUNK)
    return copy
