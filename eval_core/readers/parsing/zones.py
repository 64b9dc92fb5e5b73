"""Local times and UTC. Every conversion uses DuckDB's zone table, which may differ from the system's."""

from datetime import datetime
from functools import lru_cache

from eval_core.common.sqlfiles import Connection, connect, literal


def utc_sql(local: str, zone: str) -> str:
    return local if zone == "UTC" else f"timezone({literal(zone)}, {local})::timestamp"


def local_sql(utc: str, zone: str) -> str:
    return utc if zone == "UTC" else f"timezone({literal(zone)}, ({utc})::timestamptz)"


def utc_moment(local: datetime, zone: str) -> datetime:
    """Return the UTC time that an event at this local time gets. Neither carries a zone.

    >>> str(utc_moment(datetime(2026, 7, 1), "Europe/Paris"))
    '2026-06-30 22:00:00'
    """
    return local if zone == "UTC" else _convert(utc_sql("?::timestamp", zone), local)


def local_moment(utc: datetime, zone: str) -> datetime:
    """Return the local time at a UTC time. Neither carries a zone."""
    return utc if zone == "UTC" else _convert(local_sql("?::timestamp", zone), utc)


@lru_cache(maxsize=1)
def _connection() -> Connection:
    return connect(threads="1")


@lru_cache(maxsize=4096)
def _convert(sql: str, moment: datetime) -> datetime:
    with _connection().cursor() as cursor:
        converted: datetime = cursor.execute(f"select {sql}", [moment]).fetchall()[0][0]
    return converted
