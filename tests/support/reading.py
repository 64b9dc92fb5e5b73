"""Shorthands for tests of the reader and the event store."""

from eval_core.configuration.log import LogOptions
from eval_core.events.store import EventStore
from eval_core.readers.file_options import FileOptions
from eval_core.readers.tables.table import open_table


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(source, kind="lists", *, timezone="UTC", lenient=False, **options):
    with open_table(source, kind, FileOptions(**options), timezone=timezone, lenient=lenient) as table:
        return table.rows.collect().rows()


def log_text(*events):
    """A log of (user, item, day of March 2026)."""
    return "user,item,time\n" + "".join(f"{user},{item},2026-03-{day:02}\n" for user, item, day in events)


def load(root, path="logs", *, timezone="UTC", **options):
    """Load and commit. The report, and the store's events as (user, item, day)."""
    with EventStore(root / "warehouse") as store:
        report = store.load(LogOptions(path=path, **options), root, timezone)
        store.commit()
        query = "select user_id, item_id, day(time) from events order by all"
        return report, store.connection.execute(query).fetchall()


def ask(root, query):
    with EventStore(root / "warehouse") as store:
        return store.connection.execute(query).fetchall()
