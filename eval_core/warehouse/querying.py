"""An analyst's view of the results: the published tables, with every date's per-user rows."""

import glob
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from eval_core.common.sqlfiles import Connection, identifier
from eval_core.errors import InputError
from eval_core.warehouse import per_user
from eval_core.warehouse.catching_up import catch_up
from eval_core.warehouse.format_version import check_format
from eval_core.warehouse.publishing import DATABASE, current_runs, open_published
from eval_core.warehouse.runs import DamagedFileError, Run, Runs
from eval_core.warehouse.statements import refuse_writing

_FAULTS_OF_QUERIES = (
    duckdb.ParserException,
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.DataError,
)


def open_results(warehouse: Path | str = "warehouse") -> Connection:
    """Return a DuckDB connection to the results, with the per-user rows of every date that is not pruned.

    It can read your own files and frames too. Whatever was committed and not yet published is published first.
    """
    folder = Path(warehouse).absolute()
    for note in catch_up(folder):
        warnings.warn(note, stacklevel=2)
    connection = _open(folder)
    _reach_every_date(connection, folder)
    return connection


@contextmanager
def published(warehouse: Path) -> Iterator[Connection]:
    """Yield a connection to the tables as they were last published."""
    with closing(_open(warehouse)) as connection:
        yield connection


@contextmanager
def query(
    warehouse: Path, sql: str, joined: Sequence[str] = (), out: Path | None = None
) -> Iterator[duckdb.DuckDBPyRelation]:
    """Yield the result of one query, which can write nothing but `out`. Each `joined` file is a table."""
    with TemporaryDirectory() as scratch, published(warehouse) as connection:
        try:
            refuse_writing(connection, sql)
            is_per_user = any(table in sql.lower() for table in per_user.TABLES)
            files = _reach_every_date(connection, warehouse) if is_per_user else []
            for path in joined:
                _add_table(connection, path, Path(scratch))
            _confine(connection, [str(file) for file in (*files, out) if file], scratch)
            result = connection.sql(sql)
            if result is None:
                raise InputError("There is no query to run. Try `show tables`.")
            with _naming_damage(warehouse) if is_per_user else nullcontext():
                yield result
        except duckdb.Error as error:
            raise InputError(
                f"{error}\n`nightrank sql 'show tables'` lists what there is to query."
            ) from None


def _open(warehouse: Path) -> Connection:
    check_format(warehouse)
    if not (warehouse / DATABASE).exists():
        raise InputError(f"{warehouse / DATABASE}: there are no results yet. Start with `nightrank run`.")
    try:
        return open_published(warehouse)
    except duckdb.Error as error:
        raise InputError(
            f"{warehouse / DATABASE} cannot be opened ({error}). `nightrank run` rebuilds it."
        ) from None


def _reach_every_date(connection: Connection, warehouse: Path) -> list[Path]:
    runs = current_runs(connection, Runs(warehouse).committed())
    # To check every file would be to read them all, for a query that may need one.
    _refuse_damage(run for run in runs if run.is_suspect)
    with _naming_damage(warehouse):
        return per_user.reach_every_date(connection, runs)


def _refuse_damage(runs: Iterable[Run]) -> None:
    for run in runs:
        if run.per_user_fault:
            raise DamagedFileError(run.per_user_fault)


@contextmanager
def _naming_damage(warehouse: Path) -> Iterator[None]:
    """Look for the file at fault if DuckDB fails on data, since its error may name none."""
    try:
        yield
    except _FAULTS_OF_QUERIES:
        raise
    except duckdb.Error:
        _refuse_damage(Runs(warehouse).all())
        raise


def _add_table(connection: Connection, path: str, scratch: Path) -> None:
    """Read a file as nightrank reads any other, so that the ids of a text file keep their spelling."""
    from eval_core.readers.file_options import FileOptions
    from eval_core.readers.parsing.opening import open_scan
    from eval_core.readers.sources.paths import require_files

    files = require_files(path)
    if len(files) > 1:
        raise InputError(f"--join {path} names {len(files)} files. Name one.")
    with open_scan(connection, files[0], FileOptions(), scratch) as scan:
        cells = ", ".join(f"{scan.cell(column)} as {identifier(column)}" for column in scan.columns)
        connection.execute(
            f"create temp table {identifier(Path(path).name.partition('.')[0])} as "
            f"select {cells} from {scan.rows(noting_malformed=True)} where not ({scan.is_filler()})"
        )
        scan.refuse_malformed()


def _confine(connection: Connection, files: list[str], spill: str) -> None:
    """Allow only these files. A large sort spills outside the working directory, which may be read-only."""
    connection.execute("set temp_directory = ?", [spill])
    connection.execute("set allowed_paths = ?::varchar[]", [[*files, *map(glob.escape, files)]])
    connection.execute("set enable_external_access = false; set lock_configuration = true")
