"""Guess how to read a log that has no configuration yet. Only here are columns guessed from their values."""

import re
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from eval_core.common.spelling import plain
from eval_core.common.sqlfiles import Connection, identifier
from eval_core.errors import InputError
from eval_core.readers.logs import DECLARED_ROLES, possible_values
from eval_core.readers.names import assign_roles, numbered, usual_columns, usual_names
from eval_core.readers.options import FileOptions
from eval_core.readers.parsing.opening import EmptyFileError, open_scan, scratch_connection
from eval_core.readers.parsing.scans import Scan
from eval_core.readers.parsing.times import AmbiguousOrderError, time_reading
from eval_core.readers.sources.connections import is_database
from eval_core.readers.sources.files import File, require_files

_FILES_LOOKED_AT = 30
_ROWS_COMPARED = 200_000
_NEWEST_ROWS = 1_000_000
_MOST_EVENTS = 1_000
_QUANTITIES = ("quantity", "qty", "units")


@dataclass
class Survey:
    """What `init` found out about a log."""

    columns: dict[str, str | int] = field(default_factory=dict)
    guessed: list[str] = field(default_factory=list)  # roles that no usual name gave
    first_row: str = ""
    query: str | None = None
    first_day: str | None = None  # of a log in a database
    time_formats: tuple[str, ...] = ()  # to choose from, where the data cannot
    events: dict[str, int] = field(default_factory=dict)  # commonest first
    ratings: tuple[float, float] | None = None
    negative_amounts: Counter[str] = field(default_factory=Counter)
    item_columns: dict[str, str | int] = field(default_factory=dict)  # item and title, if the log has titles
    item_attributes: list[str] = field(default_factory=list)
    has_sequences: bool = False  # a user, or a session, has events at two times
    has_baskets: bool = False  # a session, or else a user at one time, has two items


def survey_log(path: str, table: str | None = None) -> Survey:
    """Survey the log's last files, in order of name, or the newest rows of a database's table."""
    if is_database(path) != bool(table):
        raise InputError("A log in a database needs --table, as in --table events. Any other log takes none.")
    return _survey_table(path, table) if table else _survey_files(path, require_files(path))


def _survey_table(path: str, table: str) -> Survey:
    def rows(query: str) -> list[File]:
        return require_files(path, query=query)

    time = str(_survey_files(path, rows(f"select * from {table} limit {_ROWS_COMPARED}")).columns["time"])
    time = time if re.fullmatch("[a-z_][a-z0-9_]*", time) else identifier(time)
    newest = f"select * from {table} where {time} is not null order by {time} desc limit {_NEWEST_ROWS}"
    survey = _survey_files(path, rows(newest))
    with TemporaryDirectory(prefix="nightrank-") as folder:
        [first] = rows(f"select min({time}) from {table}")
        earliest = pl.read_parquet(first.unpacked(Path(folder)).location, glob=False).item()
    if not (found := re.match(r"\d{4}-\d\d-\d\d", str(earliest))):
        raise InputError(
            f"{table}: the time column {time} holds {earliest}, which cannot be compared with a date. "
            "Name a view that turns it into a timestamp."
        )
    survey.query = f"select * from {table} where {time} >= {{start}} and {time} < {{end}}"
    survey.first_day = found[0]
    return survey


def _survey_files(path: str, files: list[File]) -> Survey:
    survey, events, orders = Survey(), Counter[str](), []
    with (
        TemporaryDirectory(prefix="nightrank-") as folder,
        closing(scratch_connection(Path(folder))) as connection,
    ):
        for file in files[::-1][:_FILES_LOOKED_AT]:
            with suppress(EmptyFileError):
                if not survey.columns:
                    survey.query = _flattening_query(connection, file, Path(folder))
                with open_scan(connection, file, FileOptions(query=survey.query), Path(folder)) as scan:
                    if not survey.columns:
                        _find_columns(scan, survey)
                    roles = {
                        role: name for role, name in survey.columns.items() if role not in DECLARED_ROLES
                    }
                    names = assign_roles(scan.name, list(scan.columns), list(roles), [], roles)
                    orders.append(_orders_to_choose_from(scan, names["time"]))
                    events.update(_event_counts(scan, names.get("event")))
                    _note_values(scan, names.get("value"), survey)
    if not survey.columns:
        raise InputError(f"{path}: the log is empty. Check the path.")
    survey.events, survey.time_formats = dict(events.most_common()), min(orders, key=len)
    return survey


def _flattening_query(connection: Connection, file: File, scratch: Path) -> str | None:
    """Return a query for a file whose rows each hold one list of events or items."""
    with open_scan(connection, file, FileOptions(), scratch) as scan:
        lists = [column for column, kind in scan.types.items() if re.fullmatch(r"STRUCT\(.*\)\[\]", kind)]
        flat = [column for column in scan.types if column not in lists]
    if not lists or usual_columns(flat, "item"):
        return None
    nested = identifier((usual_columns(lists, "item") or lists)[0])
    return f"select * exclude ({nested}), unnest({nested}, recursive := true) from source"


def _find_columns(scan: Scan, survey: Survey) -> None:
    """Give each role a column: by its usual name, or else by its values."""
    present = list(scan.columns)
    names: dict[str, str] = {}
    for role in ("user", "item", "time", "event", "value"):
        if found := usual_columns([column for column in present if column not in names.values()], role):
            names[role] = found[0]
            survey.guessed += [role] * (len(found) > 1)
    headerless = present[:1] == numbered(1)
    tests = {"time": _holds_times, "user": _holds_values, "item": _holds_values}
    for role, fits in (
        tests | ({"value": _holds_ratings, "event": _holds_words} if headerless else {})
    ).items():
        free = [column for column in present if column not in names.values() and role not in names]
        # Logs usually end in the time, and a long id can pass for one.
        if column := next(
            (name for name in (free[::-1] if role == "time" else free) if fits(scan, name)), None
        ):
            names[role] = column
            survey.guessed.append(role)
        elif role in tests and role not in names:
            raise InputError(
                f"{scan.name}: no {role} column among {', '.join(present[:30])}. A log needs a user, an item and "
                "a time. For a ready-made split without times, use `nightrank score`."
            )
    if not {"event", "value"} & set(names) and (values := possible_values(scan, names, None)):
        names["value"] = next(iter(values))
        survey.guessed.append("value")
    names |= _session_and_id(scan, names)
    _note_tasks(scan, names, survey)
    _note_item_columns(scan, names, survey)
    in_order = sorted(names, key=lambda role: present.index(names[role]))
    survey.columns = {
        role: present.index(names[role]) + 1 if headerless else names[role] for role in in_order
    }
    survey.first_row = " | ".join(cell[:30] for column in present[:12] for cell in scan.sample(column)[:1])


def _session_and_id(scan: Scan, names: dict[str, str]) -> dict[str, str]:
    found = {
        role: column for role in DECLARED_ROLES for column in usual_columns(list(scan.columns), role)[:1]
    }
    # A column such as event_id may number the kinds of event, and as an id it would then drop nearly all rows.
    if "id" in found:
        event = [found["id"], names["user"], names["item"], names["time"]]
        if _distinct(scan, found["id"]) < _distinct(scan, *event):
            del found["id"]
    return found


def _note_tasks(scan: Scan, names: dict[str, str], survey: Survey) -> None:
    visit = [names["user"], *([names["session"]] if "session" in names else [])]
    basket = visit if "session" in names else [*visit, names["time"]]
    survey.has_sequences = _distinct(scan, *visit, names["time"]) > _distinct(scan, *visit)
    survey.has_baskets = _distinct(scan, *basket, names["item"]) > _distinct(scan, *basket)


def _note_item_columns(scan: Scan, names: dict[str, str], survey: Survey) -> None:
    """Find a title, and attributes. A `name` that varies within most items is something else's."""
    item, free = names["item"], [column for column in scan.columns if column not in names.values()]
    for title in usual_columns(free, "title")[:1]:
        if _distinct(scan, item, title) < 2 * _distinct(scan, item):
            survey.item_columns = {"item": item, "title": title}
            survey.item_attributes = [column for column in free if plain(column) in usual_names("attribute")]


def _distinct(scan: Scan, *columns: str) -> int:
    """Count the combinations of values among the first rows that have them all."""
    cells = ", ".join(map(identifier, dict.fromkeys(columns)))
    head = f"select {cells} from {scan.rows()} limit {_ROWS_COMPARED}"
    return int(
        scan.value(f"select count(*) from (select distinct * from ({head}) where columns(*) is not null)")
    )


def _holds_values(scan: Scan, column: str) -> bool:
    return bool(scan.sample(column))


def _holds_times(scan: Scan, column: str) -> bool:
    try:
        reading = time_reading(scan, column, None, "UTC")
    except InputError as error:
        return isinstance(error, AmbiguousOrderError)
    query = f"select count({reading.sql}) > count(*) / 2 from (from {scan.rows()} limit 1000)"
    return bool(scan.value(query))


def _holds_ratings(scan: Scan, column: str) -> bool:
    cells = scan.sample(column)
    return bool(cells) and all(re.fullmatch(r"(\d|10)([.,]\d+)?", cell) for cell in cells)


def _holds_words(scan: Scan, column: str) -> bool:
    cells = set(scan.sample(column))
    return 0 < len(cells) <= 20 and all(re.fullmatch(r"[A-Za-z_ -]+", cell) for cell in cells)


def _orders_to_choose_from(scan: Scan, column: str) -> tuple[str, ...]:
    try:
        time_reading(scan, column, None, "UTC")
    except AmbiguousOrderError as error:
        return error.formats
    return ()


def _event_counts(scan: Scan, column: str | None) -> dict[str, int]:
    if column is None:
        return {}
    name = f"lower(trim({identifier(column)}::varchar))"
    names = f"select {name} as name from {scan.rows()} where not ({scan.is_filler()})"
    query = f"select name, count(*) from ({names}) where name <> '' group by 1 order by 2 desc, 1 limit {_MOST_EVENTS}"
    return dict(scan.connection.execute(query).fetchall())


def _note_values(scan: Scan, rating: str | None, survey: Survey) -> None:
    if rating:
        number = scan.number(rating, None)
        [extremes] = scan.connection.execute(
            f"select min({number}), max({number}) from {scan.rows()}"
        ).fetchall()
        known = [value for value in (*extremes, *(survey.ratings or ())) if value is not None]
        survey.ratings = (min(known), max(known)) if known else None
    for column in [column for column in scan.columns if plain(column) in _QUANTITIES][:1]:
        query = f"select count(*) from {scan.rows()} where {scan.number(column, None)} < 0"
        survey.negative_amounts += Counter({column: scan.value(query)})
