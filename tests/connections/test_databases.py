import datetime as dt
import sqlite3
import subprocess
import sys
from contextlib import closing

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sqlalchemy.dialects import registry

from eval_core.configuration import read_configuration
from eval_core.errors import InputError
from eval_core.events.store import EventStore
from eval_core.readers.sources.databases import Database
from eval_core.readers.sources.paths import find_files, source_of
from tests.support import postgres, small_log, web
from tests.support.lakes import Delta
from tests.support.project import Folder
from tests.support.reading import ask, load, read

QUERY = "select * from events where ts >= {start} and ts < {end}"
A, B, C = ("u", "a", 1), ("u", "b", 2), ("v", "c", 9)


def fetch(root, path="${SHOP}", query=QUERY, **options):
    return load(root, path, query=query, **{"from": dt.date(2026, 3, 1)}, **options)


def insert(*events):
    return "insert into events values " + ", ".join(
        f"('{user}', '{item}', '2026-03-{day:02} 00:00:00')" for user, item, day in events
    )


@pytest.fixture
def shop(database, tmp_path):
    database.run(f"create table events (user_id text, item_id text, ts timestamp); {insert(A, B, C)}")
    assert fetch(tmp_path)[1] == [A, B, C]
    return database


def test_a_night_fetches_new_and_recent_days_only(shop, tmp_path):
    old, late, new = ("w", "old", 3), ("w", "late", 7), ("w", "new", 20)
    shop.run(insert(old, late, new))
    report, events = fetch(tmp_path)
    assert (events, report.files_read) == ([A, B, C, late, new], 2)
    assert fetch(tmp_path, refetch="30d")[1] == [A, B, C, late, new, old]


def test_rows_deleted_upstream_stay_if_old_and_follow_on_overwrite_if_recent(shop, tmp_path):
    shop.run("delete from events where item_id <> 'b'")
    with pytest.raises(InputError, match=r"\$\{SHOP\}/2026-03-09 has changed and lacks 1 "):
        fetch(tmp_path)
    assert fetch(tmp_path, on_overwrite="replace")[1] == [A, B]


def test_new_settings_do_not_lose_the_days_that_the_database_has_dropped(shop, tmp_path):
    shop.run("delete from events where item_id = 'a'")
    with pytest.raises(InputError, match="2026-03-01 has changed, as have the settings"):
        fetch(tmp_path, where="user_id <> 'bot'")


def test_a_changed_schema(shop, tmp_path):
    shop.run("alter table events add page text")
    assert fetch(tmp_path)[1] == [A, B, C]
    shop.run("alter table events rename item_id to thing")
    with pytest.raises(InputError, match="no item column"):
        fetch(tmp_path)


def test_postgres_types(database, tmp_path):
    user = "d0723aca-0096-460e-b166-b6124f69320b"
    database.run(
        "create type kind as enum ('vue détail'); create table events (user_id uuid, item_id numeric(22, 2), "
        "ts timestamptz, event kind, rating numeric, visit char(8), stay interval, address inet, more jsonb); "
        f"insert into events values ('{user}', 12345678901234567891, '2026-03-02 01:00+02', 'vue détail', 3.500, "
        "'s1', '1 day', '10.0.0.200', '{}')"
    )
    fetch(tmp_path, timezone="America/Lima")
    assert ask(tmp_path, "select user_id, item_id, time, event, value from events") == [
        (user, "12345678901234567891", dt.datetime(2026, 3, 1, 23), "vue détail", 3.5)
    ]
    query = "select user_id, visit as item_id, rating as score from events"
    assert read("${SHOP}", query=query) == [(user, "s1", 3.5)]


def test_each_postgres_type_arrives_as_its_value(database, tmp_path):
    database.run("create extension citext; create domain price as money")
    cells = {
        "12.34::money": "12.34",
        "1234.5::price": "1234.50",
        "array[1.5::money]": ["1.50"],
        "'Ann'::citext": "Ann",
        "array['Ann'::citext]": ["Ann"],
        "'10.0.0.200'::inet": "10.0.0.200",
        "null::inet": None,
        "'1 day 02:00'::interval": "1 day 02:00:00",
        "int4range(1, 3)": "[1,3)",
        "array[1, 2]": [1, 2],
    }
    query = "select " + ", ".join(f'{cell} as "{cell}"' for cell in cells)
    [result] = find_files("${SHOP}", query=query)
    assert pl.read_parquet(result.unpacked(tmp_path).location).row(0, named=True) == cells
    query = "select 'Ann'::citext as user_id, 'a' as item_id, 12.34::money as score"
    assert read("${SHOP}", query=query) == [("Ann", "a", 12.34)]


def test_days_stored_under_a_name_with_settings_are_kept_and_renamed(shop, tmp_path):
    url, root = f"{shop.url}?application_name=k3y-of-the-shop", tmp_path / "literal"
    fetch(root, url)
    with EventStore(root / "warehouse") as store:  # Version 0.2.0 hid only the password.
        as_it_was = "replace({}, 'name=***', 'name=k3y-of-the-shop')"
        store.connection.execute(
            f"update parts set name = {as_it_was.format('name')}, "
            f"overwrite_unit = {as_it_was.format('overwrite_unit')}"
        )
        store.commit()
    shop.run("delete from events where item_id = 'a'")
    assert fetch(root, url, on_overwrite="replace")[1] == [A, B, C]
    assert "k3y" not in str(ask(root, "from parts"))
    with EventStore(root / "warehouse") as store:
        assert store.forget_file(f"{url}/2026-03-02", root).events == 1


def test_a_connection_cut_in_mid_fetch_stores_nothing_and_can_be_retried(shop, tmp_path):
    shop.run(
        "create table cut as select 1 as now; "
        "insert into events select n, 'many', '2026-03-10' from generate_series(1, 5000) as n"
    )
    cutting = (
        "case when user_id = '4000' and exists (select from cut) then pg_terminate_backend(pg_backend_pid())"
    )
    query = f"{QUERY} and {cutting} else true end"
    with pytest.raises(ConnectionError):
        fetch(tmp_path, query=query)
    assert ask(tmp_path, "select count(*) from events") == [(3,)]
    shop.run("delete from cut")
    assert len(fetch(tmp_path, query=query)[1]) == 5003


def test_the_connection_only_reads(shop):
    shop.run("create function wipe() returns text as 'delete from events returning item_id' language sql")
    for query in ("delete from events returning *", "select wipe() as item_id"):
        with pytest.raises((InputError, ConnectionError)):
            read("${SHOP}", "catalogue", query=query)
    assert shop.rows("select count(*) from events") == [(3,)]


@pytest.mark.parametrize("password", ["wrong-secret", "wrong@secret", "wrong%zzsecret", "wrong/secret"])
def test_no_error_shows_the_password(shop, tmp_path, monkeypatch, password):
    # The explicit host keeps a piece of a malformed password from being looked up as one.
    url = (
        shop.url.replace(postgres.PASSWORD, password)
        + "?hostaddr=127.0.0.1&port="
        + shop.url.split(":")[-1].split("/")[0]
    )
    monkeypatch.setenv("SHOP", url)
    with pytest.raises((InputError, ConnectionError)) as caught:
        fetch(tmp_path)
    assert "wrong" not in str(caught.value)
    assert "secret" not in str(caught.value)
    assert not caught.value.__cause__


def test_what_is_missing_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("SHOP", raising=False)
    with pytest.raises(InputError, match="variable SHOP is not set"):
        fetch(tmp_path)
    monkeypatch.setenv("SHOP", "postgresql://127.0.0.1/shop")
    with pytest.raises(InputError, match="a day at a time"):
        fetch(tmp_path, query="select * from events")
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql", None)
    with pytest.raises(InputError, match=r"pip install 'nightrank\[postgres\]'"):
        fetch(tmp_path)


def write_sqlite(folder):
    with closing(sqlite3.connect(file := folder / "shop.db")) as connection:
        connection.executescript(
            f"create table events (user_id text, item_id text, ts text); {insert(A, B, C)}"
        )
    return file


@pytest.mark.parametrize("scheme", ["sqlite:///", "adbc+sqlite://"])
def test_other_databases(tmp_path, scheme):
    file = write_sqlite(tmp_path)
    assert fetch(tmp_path, f"{scheme}{file}", f"{QUERY} and item_id <> 'a:b' -- a remark")[1] == [A, B, C]


@pytest.mark.parametrize(
    "url", ["sqlite:///shop.db", "adbc+sqlite://shop.db", "sqlite:///file:shop.db?mode=ro&uri=true"]
)
def test_a_database_file_is_beside_the_configuration_and_is_never_created(tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    (root := tmp_path / "50% off").mkdir()
    configuration = read_configuration(Folder(root).configure('[log]\npath = "logs"').config)
    with pytest.raises(InputError, match=r"there is no file .*50% off/shop\.db"):
        fetch(root, url)
    assert not list(tmp_path.rglob("shop.db"))
    write_sqlite(root)
    assert fetch(root, url)[1] == [A, B, C]
    query = "select item_id from events order by 1"
    assert read(configuration.locate(url), "catalogue", query=query) == [("a",), ("b",), ("c",)]


def test_a_driver_may_have_an_underscore_in_its_name(tmp_path):
    registry.register("sqlite.my_connector", "sqlalchemy.dialects.sqlite.pysqlite", "dialect")
    url = f"sqlite+my_connector://ann:hunter2@/{write_sqlite(tmp_path)}"
    assert isinstance(source_of(url), Database)
    assert fetch(tmp_path, url.replace("ann:hunter2@", ""))[1] == [A, B, C]


def test_threads_may_connect_before_the_dialect_is_imported():
    program = """
import sys
from concurrent.futures import ThreadPoolExecutor
from sqlalchemy.dialects import registry
from eval_core.readers.sources.drivers import open_driver

sys.setswitchinterval(1e-6)
registry.register("sqlite.mine", "sqlalchemy.dialects.sqlite.pysqlite", "dialect")
with ThreadPoolExecutor(8) as pool:
    list(pool.map(lambda url: open_driver(url, "shop").close(), ["sqlite://", "sqlite+mine://"] * 4))
"""
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("scheme", ["sqlite:///", "adbc+sqlite://", "postgres"])
def test_a_bound_may_stand_inside_a_text_or_a_comment(request, tmp_path, scheme):
    query = "select * from events /* {end}'s */ where ts >= '{start} 00:00:00' and ts < '{end}' -- {start}"
    if scheme == "postgres":
        request.getfixturevalue("shop")
        url, query = "${SHOP}", query + "\nand ts >= timestamp '{start}'"
    else:
        url = f"{scheme}{write_sqlite(tmp_path)}"
    assert fetch(tmp_path, url, query)[1] == [A, B, C]


@pytest.mark.parametrize("scheme", ["sqlite:///", "adbc+sqlite://"])
def test_a_missing_table_is_not_retried(tmp_path, scheme):
    with pytest.raises(InputError, match="no such table: nowhere"):
        read(f"{scheme}{write_sqlite(tmp_path)}", query="select * from nowhere")


def test_a_busy_database_is_retried(tmp_path):
    with closing(sqlite3.connect(file := write_sqlite(tmp_path))) as writer:
        writer.execute("begin exclusive")
        with pytest.raises(ConnectionError, match="locked"):
            read(f"sqlite:///{file}?timeout=0", query="select * from events")


def test_too_many_requests_are_retried():
    with (
        web.serving(web.refusing("429 Too Many Requests")) as host,
        pytest.raises(ConnectionError, match="429"),
    ):
        read(f"http://{host}/lists.csv")


def test_init_reads_a_table(database, folder):
    times = [dt.datetime(2026, 3, day, 12) for day in (3, 4)]
    database.write(
        "events",
        pl.DataFrame({"UserId": [1, 2], "item": "a", "Timestamp": times, "event": "buy", "title": "A"}),
    )
    assert postgres.PASSWORD not in folder.command("init", database.url, "--table", "events").stderr
    assert not folder.config.exists()
    assert folder.command("init", "${SHOP}", "--table", "events").exit_code == 0
    assert "from = 2026-03-03" in folder.config.read_text()
    assert not folder.run("2026-03-04").faults
    folder.configure(folder.config.read_text() + "[items]")
    assert "only the log is fetched a day at a time" in folder.run("2026-03-04").faults[0]


def test_lists_from_a_database_and_a_delta_log_give_the_results_of_files(database, folder):
    small_log.write(folder).run(small_log.DATE)
    values = "select model, candidates, segment, metric, value from metrics order by all"
    from_files = folder.sql(values)
    database.write("recs", small_log.lists().with_columns(day=small_log.DATE))
    Delta(folder.path).append(small_log.events())
    model = """[models.mine]\npath = "${SHOP}"\nquery = "select * from recs where day = '{date}'"\n"""
    folder.configure(f'[log]\npath = "{Delta.path}"\n{small_log.RULE}{model}')
    [run] = folder.run(small_log.DATE).runs
    assert (run.revision, run.facts["log_version"]) == (2, "lake/events: Delta version 0")
    assert_frame_equal(folder.sql(values), from_files, abs_tol=1e-12, rel_tol=0)
    assert folder.run(small_log.DATE).unchanged
    database.run("delete from recs where rank = 1")
    assert not folder.run(small_log.DATE).unchanged
