"""Open a file as a `Scan`: by its format, and through the user's query if there is one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb

from eval_core.common.sqlfiles import Connection, connect, literal
from eval_core.errors import InputError
from eval_core.readers.file_options import FileOptions
from eval_core.readers.parsing import svmlight, trec
from eval_core.readers.parsing.delimited import DelimitedScan
from eval_core.readers.parsing.dialect import MAX_LINE_BYTES, detect_dialect
from eval_core.readers.parsing.jsonfiles import JsonScan, looks_like_json
from eval_core.readers.parsing.scans import Malformed, Scan, parquet_reader, parquet_scan, refusing_sql_errors
from eval_core.readers.parsing.text import plain_text
from eval_core.readers.sources.arrow_files import with_arrow_as_parquet
from eval_core.readers.sources.file import File, unused_path
from eval_core.readers.sources.formats import format_of

_HEAD_CHARACTERS = 1 << 16
_MEMORY_LIMIT = "768MB"


class EmptyFileError(InputError):
    """A file holds nothing. Callers skip it if there are others."""


class QueryScan(Scan):
    """The result of a user's query, and the malformed rows of the file that it read."""

    row_word = "result row"
    unread: tuple[Malformed, ...] = ()

    def malformed(self) -> list[Malformed]:
        return list(self.unread)


def scratch_connection(scratch: Path, database: str = ":memory:") -> Connection:
    """Return a connection with bounded memory, which spills into the scratch folder."""
    spill = str(unused_path(scratch))
    return connect(
        database, read_only=database != ":memory:", memory_limit=_MEMORY_LIMIT, temp_directory=spill
    )


@contextmanager
def open_scan(connection: Connection, file: File, options: FileOptions, scratch: Path) -> Iterator[Scan]:
    """Yield the file's rows. A DuckDB error inside this context becomes an `InputError`."""
    file = with_arrow_as_parquet(file.unpacked(scratch), scratch)
    with refusing_sql_errors(file.name, "Fix the file, or the settings that read it."):
        if options.query and not file.is_queried:
            yield _query_scan(connection, file, options, scratch)
        else:
            yield _file_scan(connection, file, options, scratch)


def _file_scan(connection: Connection, file: File, options: FileOptions, scratch: Path) -> Scan:
    match format_of(file):
        case "parquet":
            return parquet_scan(connection, file)
        case "workbook":
            return _sheet_scan(connection, file, options, scratch)
        case "duckdb":
            raise InputError(
                f'{file.name}: a DuckDB file needs a query, as in query = "select * from events".'
            )
        case _:
            return _text_scan(connection, file, options, scratch)


def _sheet_scan(connection: Connection, file: File, options: FileOptions, scratch: Path) -> Scan:
    from eval_core.readers.parsing import sheets  # Other formats need not wait for its library.

    path = unused_path(scratch)
    sheets.write_as_csv(file, options, path)
    lines = _lines(_head(path, file.name), file.name)
    dialect = detect_dialect(lines, options.model_copy(update={"separator": ","}), file.name)
    return sheets.SheetScan(connection, file, path, dialect)


def _text_scan(connection: Connection, file: File, options: FileOptions, scratch: Path) -> Scan:
    path = plain_text(file, options.encoding, scratch)
    head = _head(path, file.name)
    if "\0" in head:
        raise InputError(
            f"{file.name}: it has NUL bytes, so it is not plain text. If it is UTF-16, set `encoding`."
        )
    if looks_like_json(head):
        return JsonScan(connection, file, path, head)
    lines = _lines(head, file.name)
    # A separator together with positions says that this is ordinary delimited text.
    if not options.separator or (options.separator.isspace() and not options.by_position):
        if dialect := svmlight.svmlight_dialect(lines):
            return DelimitedScan(connection, file, svmlight.write_labels(path, unused_path(scratch)), dialect)
        if dialect := trec.trec_dialect(lines, has_positions=options.by_position and "\t" in head):
            copy = trec.write_with_tabs(path, dialect, unused_path(scratch))
            return DelimitedScan(connection, file, copy, dialect)
    return DelimitedScan(connection, file, path, detect_dialect(lines, options, file.name))


def _head(path: Path, name: str) -> str:
    """Return the first lines of a plain text file, or raise if it is empty."""
    with path.open(encoding="utf-8", errors="replace") as text:
        head = text.read(_HEAD_CHARACTERS) + text.readline(MAX_LINE_BYTES)
    if not head.strip():
        raise EmptyFileError(f"{name}: the file is empty. Export it again.")
    return head


def _lines(head: str, name: str) -> list[str]:
    lines = [f"{line}\n" for line in head.removesuffix("\n").split("\n")]
    if len(lines[-1]) > MAX_LINE_BYTES:
        raise InputError(
            f"{name}, line {len(lines)}: the line is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
            "Check the file's line ends."
        )
    return lines


def _query_scan(connection: Connection, file: File, options: FileOptions, scratch: Path) -> Scan:
    """Run the query on a connection of its own, so that it can neither see nor change the caller's tables."""
    result = unused_path(scratch)
    is_database = format_of(file) == "duckdb"
    unread: list[Malformed] = []
    with closing(scratch_connection(scratch, file.location if is_database else ":memory:")) as private:
        if not is_database:
            scan = _file_scan(private, file, options, scratch)
            rows = f"{scan.rows(noting_malformed=True)} where not ({scan.is_filler()})"
            private.execute(f"create temp table source as from {rows}")
            unread = scan.malformed()
        remedy = "Fix `query`." if is_database else "Fix `query`, in which the file is called source."
        with refusing_sql_errors(f"{file.name}, query", remedy):
            statements = private.extract_statements(options.query or "")
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise InputError(f"{file.name}: `query` must be a single select statement.")
            private.execute(f"set allowed_paths = [{literal(result)}]; set enable_external_access = false")
            try:
                private.execute(f"create temp view query_result as {statements[0].query}")
                private.execute(
                    f"copy query_result to {literal(result)} (format parquet, use_tmp_file false)"
                )
            except duckdb.PermissionException:
                raise InputError(
                    f"{file.name}: `query` may read only this file, since a change to another file would go "
                    "unnoticed. Join the files beforehand, or put both in one DuckDB file as tables."
                ) from None
    queried = QueryScan(connection, file.name, parquet_reader(result), file.partitions)
    queried.unread = tuple(unread)
    return queried
