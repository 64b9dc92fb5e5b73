"""Write small .xlsx workbooks, with the kinds of cell that Excel saves."""

import datetime as dt
from typing import NamedTuple
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = 'xmlns="http://schemas.openxmlformats.org/package/2006/relationships"'
# Excel's own number formats: general, a date with a time, and a percentage.
_STYLES = '<cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="9"/></cellXfs>'


class Percent(NamedTuple):
    share: float


class Error(NamedTuple):
    text: str


def write_workbook(path, merged=(), **sheets):
    """Each sheet is a list of rows, and None is an empty cell. `merged` has ranges such as A2:A3."""
    names = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="{name}"/>' for n, name in enumerate(sheets, 1))
    links = "".join(_link(name, "worksheet", f"worksheets/{name}.xml") for name in sheets)
    book = _link("book", "officeDocument", "xl/workbook.xml")
    path.parent.mkdir(parents=True, exist_ok=True)
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", f"<Relationships {_PACKAGE}>{book}</Relationships>")
        archive.writestr(
            "xl/workbook.xml", f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><sheets>{names}</sheets></workbook>'
        )
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships {_PACKAGE}>{links}</Relationships>")
        archive.writestr("xl/styles.xml", f"<styleSheet {_MAIN}>{_STYLES}</styleSheet>")
        for name, rows in sheets.items():
            archive.writestr(f"xl/worksheets/{name}.xml", _sheet(rows, merged))
    return path


def _link(name, kind, target):
    return f'<Relationship Id="{name}" Type="{_RELATIONS}/{kind}" Target="{target}"/>'


def _sheet(rows, merged):
    data = "".join(_row(number, row) for number, row in enumerate(rows, 1))
    ranges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
    return f"<worksheet {_MAIN}><sheetData>{data}</sheetData><mergeCells>{ranges}</mergeCells></worksheet>"


def _row(number, values):
    cells = (_cell(f"{chr(ord('A') + column)}{number}", value) for column, value in enumerate(values))
    return f'<row r="{number}">{"".join(cells)}</row>'


def _cell(place, value):
    match value:
        case None:
            return ""
        case str():
            text = escape(value, {"\r": "&#13;"})
            return f'<c r="{place}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'
        case bool():
            return f'<c r="{place}" t="b"><v>{int(value)}</v></c>'
        case Error():
            return f'<c r="{place}" t="e"><v>{value.text}</v></c>'
        case Percent():
            return f'<c r="{place}" s="2"><v>{value.share}</v></c>'
        case dt.datetime():
            days = (value - dt.datetime(1899, 12, 30)) / dt.timedelta(days=1)
            return f'<c r="{place}" s="1"><v>{days}</v></c>'
    return f'<c r="{place}"><v>{value}</v></c>'
