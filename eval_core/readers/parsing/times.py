"""Find how a column writes its times, and build SQL that converts them to UTC, or to null if they do not parse."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from eval_core.common.sqlfiles import identifier, literal, statement
from eval_core.errors import InputError
from eval_core.readers.parsing.notations import NotTimesError
from eval_core.readers.parsing.scans import Scan, refusing_sql_errors
from eval_core.readers.parsing.zones import utc_sql

ISO = "ISO 8601"
_PER_SECOND = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
# 1973 to 2286. No number lies in this range in two units, so a stray one cannot pass in the wrong unit.
_FIRST_SECOND = 10**8
_LAST_SECOND = 10**10
_SPREADSHEET = "spreadsheet"
_SERIAL_DAYS = (25_569, 73_051)  # 1970 to 2100, in days since 1899-12-30
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_COMPACT_FORM = re.compile(
    r"(19[7-9]|20\d)\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?"
)
_NUMBER = re.compile(r"-?\d{1,20}(\.\d+)?([eE]\+?\d\d?)?")
_NUMERIC_DATE = re.compile(r"\d{1,2}([-/.])\d{1,2}\1(\d{4}|\d{2})\b")
_NAMED_DATES = [
    weekday + date.replace("%b", month).replace("%Y", year)
    for weekday in ("", "%a, ", "%A, ", "%a ")
    for date in ("%d %b %Y", "%b %d, %Y", "%b %d %Y", "%d-%b-%Y", "%d/%b/%Y")
    for month in ("%b", "%B")
    for year in ("%y", "%Y")
]
_CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p", "%I:%M%p", "%I:%M:%S%p"]
_OTHER_FORMATS = ["%Y%m%dT%H%M%S", "%Y%m%dT%H%M%S%z", "%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S %z %Y"]


class AmbiguousOrderError(InputError):
    """Every date in a file reads both day first and month first."""

    formats: tuple[str, ...] = ()


@dataclass(frozen=True)
class TimeReading:
    """One way to read a column of times."""

    name: str  # for people: "epoch seconds", "ISO 8601", "%d/%m/%Y"
    sql: str
    uses_zone: bool
    infers_order: bool = False  # of day and month, from this file


def time_reading(scan: Scan, column: str, given: str | None, zone: str) -> TimeReading:
    """Return how to read the column: in the `given` format, or else in the only one that fits."""
    cell = identifier(column)
    sql_type = scan.columns[column]
    if re.match("TIMESTAMP.*(TZ|ZONE)", sql_type):
        return TimeReading("timestamps with a zone", _plausible(f"{cell}::timestamp"), False)
    if sql_type.startswith(("TIMESTAMP", "DATE")):
        return TimeReading("timestamps", utc_sql(_plausible(f"{cell}::timestamp"), zone), True)
    text = f"trim({cell}::varchar)"
    if given:
        return _given_reading(scan, cell, given, zone)
    sample = scan.sample(column)
    numbers = [cell for cell in sample if _NUMBER.fullmatch(cell)]
    if len(numbers) > len(sample) / 2:
        return _numeric_reading(scan, column, numbers, zone)
    dates = list(filter(None, map(_NUMERIC_DATE.match, sample)))
    if len(dates) > len(sample) / 2:
        return replace(_written(text, _day_month_order(scan, column, dates[0]), zone), infers_order=True)
    if date := _named_format(sample):
        return _written(text, date, zone)
    if sample and not any(re.match(r"\d{4}[-/.]", cell) for cell in sample):
        raise InputError(
            f"{scan.name}: column '{column}' holds '{sample[0][:80]}', which is not a usual spelling of a time. "
            "Set time_format, or name another column."
        )
    return TimeReading(ISO, _iso(f"{cell}::varchar", zone), True)


def _given_reading(scan: Scan, cell: str, given: str, zone: str) -> TimeReading:
    unit = given.removeprefix("epoch ")
    if unit in _PER_SECOND:
        return _epoch(cell, unit, 0)
    if given == _SPREADSHEET:
        days = f"try_cast(replace({cell}::varchar, ',', '.') as double)"
        local = f"timestamp '1899-12-30' + to_seconds(round({days} * 86400))"
        within = f"case when {days} between {_SERIAL_DAYS[0]} and {_SERIAL_DAYS[1]} then {local} end"
        return TimeReading("spreadsheet serial numbers", utc_sql(within, zone), True)
    if "%" not in given:
        units = ", ".join([*_PER_SECOND, _SPREADSHEET])
        raise InputError(f"time_format '{given}' is neither a format such as %d/%m/%Y nor one of {units}.")
    with refusing_sql_errors(f"time_format '{given}'", "Write it as for strptime."):
        scan.connection.execute(f"select try_strptime('', {literal(given)})").fetchall()
    return TimeReading(given, _parsed(f"trim({cell}::varchar)", _with_clocks(given), zone), True)


def _numeric_reading(scan: Scan, column: str, numbers: list[str], zone: str) -> TimeReading:
    cell = identifier(column)
    median = sorted(map(float, numbers))[len(numbers) // 2]
    digits = [number.removesuffix(".0") for number in numbers]
    compact = [number for number in digits if _COMPACT_FORM.fullmatch(number)]
    if len(compact) > 0.9 * len(numbers):
        form = _COMPACT[len(compact[0])]
        text = f"regexp_extract({cell}::varchar, '^ *(\\d{{{len(compact[0])}}})(\\.0)? *$', 1)"
        return TimeReading(form, _parsed(text, [form], zone), True)
    for unit, per_second in _PER_SECOND.items():
        if _FIRST_SECOND <= median / per_second < _LAST_SECOND:
            return _epoch(cell, unit, _FIRST_SECOND)
    if all(_SERIAL_DAYS[0] <= float(number) <= _SERIAL_DAYS[1] for number in numbers):
        raise InputError(
            f"{scan.name}: column '{column}' holds numbers such as {numbers[0]}. If they are a spreadsheet's "
            f'dates, set time_format = "{_SPREADSHEET}". Otherwise export real times.'
        )
    raise NotTimesError(
        f"{scan.name}: column '{column}' holds numbers such as {numbers[0]}, which are not times in any usual "
        'unit. Export real times, or name the unit, as in time_format = "seconds".'
    )


def _epoch(cell: str, unit: str, first_second: int) -> TimeReading:
    per_second = _PER_SECOND[unit]
    # A double holds any microsecond of this era exactly, but not any nanosecond.
    number = f"try_cast({cell} as {'bigint' if unit == 'nanoseconds' else 'double'})"
    micros = f"{number} // 1000" if unit == "nanoseconds" else f"({number} * {10**6 // per_second})::bigint"
    within = f"{number} between {first_second * per_second} and {min(_LAST_SECOND * per_second, 2**63 - 1)}"
    return TimeReading(f"epoch {unit}", f"case when {within} then make_timestamp({micros}) end", False)


def _day_month_order(scan: Scan, column: str, example: re.Match[str]) -> str:
    mark = example[1]
    year = "%Y" if len(example[2]) == 4 else "%y"
    day_first = mark.join(["%d", "%m", year])
    month_first = mark.join(["%m", "%d", year])
    query = statement("load/day_month_order", cell=identifier(column), rows=scan.rows())
    [(only_day_first, only_month_first)] = scan.connection.execute(query).fetchall()
    if only_day_first != only_month_first:
        return day_first if only_day_first > only_month_first else month_first
    error = AmbiguousOrderError(
        f"{scan.name}: dates such as {example[0]} in column '{column}' could be day first or month first. "
        f'Set time_format = "{day_first}" or "{month_first}".'
    )
    error.formats = (day_first, month_first)
    raise error


def _named_format(sample: list[str]) -> str | None:
    """Return the format of dates that are not ISO and cannot be misread, such as 3 Mar 2026."""
    for cell in (cell for cell in sample[:5] if not re.match(r"\d{4}[-/.]", cell)):
        for date in [*_OTHER_FORMATS, *_NAMED_DATES]:
            start = " ".join(cell.split()[: len(date.split())])
            with suppress(ValueError):
                datetime.strptime(re.sub(r",$|(?<=/\d{4}):.*", "", start), date)  # noqa: DTZ007
                return date
    return None


def _written(text: str, date: str, zone: str) -> TimeReading:
    return TimeReading(date, f"coalesce({_parsed(text, _with_clocks(date), zone)}, {_iso(text, zone)})", True)


def _with_clocks(date: str) -> list[str]:
    """Return a format for dates, alone and before each usual clock."""
    if re.search("%-?[HIcXT]", date):
        return [date]
    local = [f"{date}{gap}{clock}" for gap in (" ", ", ") for clock in _CLOCKS]
    return [local[0], date, *local[1:], f"{date} %H:%M:%S %z", f"{date} %H:%M:%S%z", f"{date}:%H:%M:%S %z"]


def _parsed(text: str, formats: list[str], zone: str) -> str:
    if not re.search("Z|UTC|GMT", formats[0]):
        text = f"regexp_replace({text}, '(UTC|GMT|Z)$', '+0000')"
    readings = []
    for zoned in (False, True):
        if forms := [literal(form) for form in formats if ("%z" in form.lower()) == zoned]:
            time = f"try_strptime({text}, [{', '.join(forms)}])::timestamp"
            readings.append(time if zoned else utc_sql(time, zone))
    return _plausible(f"coalesce({', '.join(readings)})")


def _iso(text: str, zone: str) -> str:
    twelve_hours = [f"%Y{mark}%m{mark}%d {clock}" for mark in "-/" for clock in _CLOCKS if "%p" in clock]
    return statement(
        "load/iso_time",
        cell=text,
        local=utc_sql(f"try_cast({text} as timestamp)", zone),
        other_local=utc_sql(f"try_cast(replace(trim({text}), ',', '.') as timestamp)", zone),
        other=_parsed(f"trim({text})", [*twelve_hours, "%Y.%m.%d", "%Y.%m.%d %H:%M:%S"], zone),
    )


def _plausible(time: str) -> str:
    """Return SQL that is null for a two-digit year read as four, and for placeholders such as 0001-01-01."""
    return f"case when {time} between '1900-01-01' and '9000-01-01' then {time} end"
