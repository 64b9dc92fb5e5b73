"""Databases that are one file on this machine, whose URL holds a path."""

import re
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from eval_core.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import URL

_ADBC = "adbc+sqlite://"
_SQLALCHEMY = re.compile(r"(sqlite|duckdb)(\+\w+)?://")
_URI = "file:"  # SQLite's own way to name a file, which is escaped and may be followed by settings


def database_file(url: str) -> Path | None:
    """Return the file that a URL names, if it is that of a SQLite or DuckDB file.

    >>> database_file("sqlite:///data/shop.db?timeout=5").name, database_file("sqlite:///:memory:")
    ('shop.db', None)
    """
    name = _database_name(url)
    if name.startswith(_URI):
        name = unquote(name.removeprefix(_URI).partition("?")[0])
    is_path = name and ":" not in name.partition("/")[0]
    return Path(name) if is_path else None


def seen_from(folder: Path, url: str) -> str:
    """Return the URL with a database file's relative path taken from this folder. Any other URL stays."""
    file = database_file(url)
    if not file or file.is_absolute():
        return url
    name = _name_inside(folder.absolute(), _database_name(url))
    if url.startswith(_ADBC):
        return _ADBC + name
    return _parsed(url).set(database=name).render_as_string(hide_password=False)


def _name_inside(folder: Path, name: str) -> str:
    if name.startswith(_URI):
        return f"{_URI}{quote(str(folder))}/{name.removeprefix(_URI)}"
    return str(folder / name)


def _database_name(url: str) -> str:
    """Return what the driver is asked to open, or nothing if the URL is another database's."""
    if url.startswith(_ADBC):
        return url.removeprefix(_ADBC)
    if _SQLALCHEMY.match(url):
        return _parsed(url).database or ""
    return ""


def _parsed(url: str) -> "URL":
    from sqlalchemy import make_url  # slow to import

    try:
        return make_url(url)
    except ValueError:
        raise InputError(
            f"{url} is not a valid URL for a database file. Write it as sqlite:///shop.db."
        ) from None
