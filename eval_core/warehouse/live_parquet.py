"""Replace a Parquet file under readers that hold no lock.

DuckDB reads a file's footer, closes the file, and opens the path again for the pages at the footer's offsets.
After a plain rename it would decode another version's bytes, often without an error. So the new file keeps the
pages of the last few versions where they were, as in a ring buffer, and its footer points to its own:

    PAR1 | pages of this version and earlier ones | where this version's are | footer | its length | PAR1
"""

import io
import struct
from dataclasses import dataclass
from pathlib import Path

from eval_core.common.files import replacing

_MAGIC = b"PAR1"
_MARK = b"livepage"
_SPAN = struct.Struct("<8sQQ")  # the mark, and the start and end of the current pages
_VERSIONS_BEFORE_REUSE = 3

# The fields of parquet.thrift that are positions in the file, by their path of field numbers.
_ROW_GROUP = (4,)
_CHUNK = (4, 1)
_COLUMN = (4, 1, 3)
_OFFSETS = {(*_ROW_GROUP, 5), (*_CHUNK, 2), *((*_COLUMN, field) for field in (9, 10, 11, 14))}
# Types in Thrift's compact protocol.
_I8, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _STRUCT = 3, 4, 5, 6, 7, 8, 9, 12


@dataclass(frozen=True)
class _Version:
    """A Parquet file, split so that its current pages can be moved."""

    body: bytes  # all that comes before the span and the footer
    start: int
    end: int
    footer: bytes

    @classmethod
    def read(cls, file: Path) -> "_Version":
        """Split a file. In one that was written in the usual way, or is damaged, every page counts as current."""
        content = file.read_bytes()
        footer_start = max(0, len(content) - 8 - int.from_bytes(content[-8:-4], "little"))
        body = _MAGIC + content[len(_MAGIC) : footer_start]
        footer = content[footer_start:-8]
        if body[-_SPAN.size :].startswith(_MARK) and len(body) > _SPAN.size:
            _, start, end = _SPAN.unpack(body[-_SPAN.size :])
            if len(_MAGIC) <= start <= end <= len(body) - _SPAN.size:
                return cls(body[: -_SPAN.size], start, end, footer)
        return cls(body, len(_MAGIC), len(body), footer)

    @property
    def pages(self) -> bytes:
        return self.body[self.start : self.end]

    def placed(self, start: int, body: bytes) -> "_Version":
        """Return this version with its pages at `start`, over another body."""
        end = start + self.end - self.start
        return _Version(
            body[:start] + self.pages + body[end:], start, end, _shifted(self.footer, start - self.start)
        )

    def write(self, file: Path) -> None:
        with replacing(file) as draft:
            span = _SPAN.pack(_MARK, self.start, self.end)
            draft.write_bytes(self.body + span + self.footer + struct.pack("<I", len(self.footer)) + _MAGIC)
            draft.chmod(0o444)


def replace_live(new: Path, target: Path) -> None:
    """Give `target` the rows of `new`, which DuckDB wrote. A query that has begun still gets the earlier rows."""
    version = _Version.read(new)
    if not target.exists():
        version.write(target)
        return
    old = _Version.read(target)
    if version.placed(old.start, old.body) == old:
        return
    wraps = old.start > _VERSIONS_BEFORE_REUSE * version.end
    version.placed(len(_MAGIC) if wraps else old.end, old.body).write(target)


def wipe_earlier_versions(file: Path) -> None:
    """Put zeros in place of all pages but the current ones. A query that still needs those gets an error."""
    version = _Version.read(file)
    wiped = version.placed(version.start, _MAGIC.ljust(len(version.body), b"\0"))
    if wiped != version:
        wiped.write(file)


def _shifted(footer: bytes, distance: int) -> bytes:
    """Return a footer, which is in Thrift's compact protocol, with its positions in the file moved."""
    source = io.BytesIO(footer)
    target = bytearray()

    def copy(size: int) -> bytes:
        piece = source.read(size)
        target.extend(piece)
        return piece

    def copy_value(kind: int, path: tuple[int, ...]) -> None:
        if kind == _STRUCT:
            field = 0
            while header := copy(1)[0]:
                field = field + (header >> 4) if header >> 4 else copy_number() // 2
                copy_value(header & 15, (*path, field))
        elif kind == _LIST:
            size, element = divmod(copy(1)[0], 16)
            for _ in range(copy_number() if size == 15 else size):
                copy_value(max(element, _I8), path)  # a boolean takes a byte in a list, and none as a field
        elif kind == _BINARY:
            copy(copy_number())
        elif kind in (_I16, _I32, _I64):
            copy_number(2 * distance if path in _OFFSETS else 0)  # a signed number is stored doubled
        else:
            copy({1: 0, 2: 0, _I8: 1, _DOUBLE: 8}[kind])

    def copy_number(plus: int = 0) -> int:
        number = _read_varint(source)
        target.extend(_varint(number + plus if number else 0))  # a position of 0 means none
        return number

    copy_value(_STRUCT, ())
    return bytes(target)


def _read_varint(source: io.BytesIO) -> int:
    """Read a number that has seven bits in each byte, the lowest first. The eighth says that more follow."""
    number = 0
    shift = 0
    while True:
        byte = source.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            return number
        shift += 7


def _varint(number: int) -> bytearray:
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    encoded.append(number)
    return encoded
