"""Read a sheet of a workbook. It is written out as CSV, so that its cells meet the rules of any other text."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
)

from eval_core.errors import InputError, suggestion
from eval_core.readers.file_options import FileOptions
from eval_core.readers.parsing.delimited import DelimitedScan, pick
from eval_core.readers.parsing.notations import NOTATIONS, notation_of
from eval_core.readers.sources.file import File

_EXACT = 1e15  # A spreadsheet keeps 15 digits of a number.
_LIKE_THOUSANDS = re.compile(r"^-?[1-9]\d{0,2}\.\d{3}(?!\d)")
_LINE_END = re.compile(r"\r\n?")


class SheetScan(DelimitedScan):
    """Rows are placed as the sheet numbers them, also below a cell of several lines."""

    row_word = "row"

    def texts(self, lines: Collection[int]) -> dict[int, str]:
        return pick((",".join(cells) for _, cells in self._split()), lines, start=1)

    def _split(self) -> Iterator[tuple[int, list[str]]]:
        return enumerate((cells for _, cells in super()._split()), 1)


def write_as_csv(file: File, options: FileOptions, target: Path) -> None:
    """Write the sheet that `options` names, or else the only one with data. Each row keeps its number."""
    rows = _read_rows(file, options.sheet)
    columns = [_texts(cells, options.decimal) for cells in zip(*rows, strict=True)]
    with target.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))


def _read_rows(file: File, name: str | None) -> list[list[Any]]:
    """Return the cells from the sheet's first row and from its first column that is not empty."""
    try:
        with file.open_stored() as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            sheet = _named_sheet(workbook, name, file.name) if name else _only_sheet(workbook, file.name)
    except PasswordError as error:
        raise InputError(f"{file.name}: the workbook has a password. Save it without one.") from error
    except CalamineError as error:
        raise InputError(
            f"{file.name}: the file cannot be read as a workbook ({error}). Save it again, or save it as CSV."
        ) from error
    if not sheet or not sheet.start:
        return []
    rows: list[Any] = list(sheet.iter_rows(preserve_errors=True))
    _fill_merged_rows(rows, sheet, first_column=sheet.start[1])
    return rows


def _named_sheet(workbook: CalamineWorkbook, name: str, file_name: str) -> CalamineSheet:
    names = _worksheets(workbook)
    if name not in names:
        raise InputError(f"{file_name}: there is no sheet '{name}'. {suggestion(name, names)}")
    return _load(workbook, name)


def _only_sheet(workbook: CalamineWorkbook, file_name: str) -> CalamineSheet | None:
    """Return the sheet that holds data, if there is one, or raise if there are several."""
    sheets = [_load(workbook, name) for name in _worksheets(workbook)]
    filled = [sheet for sheet in sheets if sheet.start]
    if len(filled) > 1:
        choices = " or ".join(f'sheet = "{sheet.name}"' for sheet in filled)
        raise InputError(
            f"{file_name}: {len(filled)} sheets hold data. Set {choices}, or for `init` give --sheet."
        )
    return filled[0] if filled else None


def _worksheets(workbook: CalamineWorkbook) -> list[str]:
    return [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]


def _load(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # .ods
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _fill_merged_rows(rows: list[list[Any]], sheet: CalamineSheet, first_column: int) -> None:
    """Give each row of a merged cell its value, which only the first holds. pandas merges a repeated index."""
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            column = left - first_column
            if 0 <= column < sheet.width:
                for row in rows[top + 1 : bottom + 1]:
                    row[column] = rows[top][column]


def _texts(cells: Sequence[Any], decimal: str | None) -> Iterator[str]:
    """Return the text of a column's cells."""
    written = (cell for cell in cells if isinstance(cell, str))
    if notation_of(written, decimal) is not NOTATIONS[","]:
        return map(_text, cells)
    # Beside text with a decimal comma, the number 1.234 would be read as 1,234. 1.2340 is not.
    return (
        _LIKE_THOUSANDS.sub(r"\g<0>0", _text(cell)) if isinstance(cell, float) else _text(cell)
        for cell in cells
    )


def _text(cell: object) -> str:
    """Return a cell's value, whatever format it is shown in.

    >>> [_text(cell) for cell in ("007", 12.0, 0.25, 2.5e17)]
    ['007', '12', '0.25', '2.5000000000000000E+17']
    """
    if isinstance(cell, str):
        return _LINE_END.sub("\n", cell) if "\r" in cell else cell
    if isinstance(cell, float):
        if abs(cell) >= _EXACT:
            return f"{cell:.16E}"  # the spelling by which an id is known to have lost digits
        return str(int(cell)) if cell.is_integer() else repr(cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    return cell.value if isinstance(cell, CellError) else str(cell)
