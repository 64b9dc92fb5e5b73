from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import polars as pl
import pytest

from eval_core.configuration import read_configuration
from eval_core.errors import InputError
from eval_core.warehouse.outputs.postgres import send_to_postgres
from eval_core.warehouse.publishing import summary_tables
from tests.support import postgres, tastes
from tests.support.tastes import CONFIG, DATE, EARLIER, gate, lists

project = tastes.evaluated
HEADLINE = "select date, model, value from {}headline order by date, model"


def test_postgres_follows_the_warehouse_and_keeps_views_and_grants(project, database):
    user = tastes.relevant()["user_id"][0]
    project.configure(f'{CONFIG}[publish]\npostgres = "{database.url}"')
    assert not project.run(DATE).faults
    database.run(
        f"create view board as {HEADLINE.format('nightrank.')}; grant select on nightrank.headline to public; "
        "alter table nightrank.metrics drop ci_low"  # as after an upgrade that adds a column
    )
    gate(project, "--override", f"{user} asked", model="old", baseline="new")
    assert database.rows(
        "select checks->0->>'users' is not null, reasons[1] <> '' from nightrank.verdicts"
    ) == [(True, True)]
    before = database.rows("select * from board")
    project.write("new.parquet", lists(right=0))
    with database.connect() as reader, reader.cursor() as cursor:
        cursor.executescript("set transaction isolation level repeatable read; select from nightrank.runs")
        assert not project.run(DATE).faults
        cursor.execute("select * from board")
        assert cursor.fetchall() == before
    assert database.rows("select * from board") == project.sql(HEADLINE.format("")).rows() != before
    items = "select run_id, count(*) from {}item_metrics group by 1 order by 1"
    assert database.rows(items.format("nightrank.")) == project.sql(items.format("")).rows()
    query = "select count(ci_low), sum(users)::bigint from {}metrics"
    assert database.rows(query.format("nightrank.")) == project.sql(query.format("")).rows()
    assert database.rows("select has_table_privilege('public', 'nightrank.headline', 'select')") == [(True,)]
    assert database.rows("select col_description('nightrank.headline'::regclass, 1)")[0][0].startswith(
        "The cutoff"
    )
    tables = database.rows("select tablename::text from pg_tables where schemaname = 'nightrank'")
    assert {name for (name,) in tables} == {table.name for table in summary_tables()}
    assert project.command("forget", "--user", user).exit_code == 0
    assert database.rows("select override from nightrank.verdicts") == [("[forgotten] asked",)]
    assert postgres.PASSWORD not in project.sql("from runs").write_json()


def test_an_output_that_is_down_loses_nothing_and_catches_up(project, database, monkeypatch):
    project.configure(CONFIG + '[publish]\npostgres = "${SHOP}"')
    project.write("new.parquet", lists(right=0))
    monkeypatch.setenv("SHOP", f"{database.url}_absent")
    [fault] = project.run(DATE).faults
    assert "Sending to Postgres failed" in fault
    monkeypatch.setenv("SHOP", database.url)
    assert project.run(DATE).unchanged
    assert database.rows("select count(*) from nightrank.runs") == [(3,)]


def test_someone_elses_table_is_left_alone(project, database):
    database.run("create table metrics as select 1 as theirs")
    project.configure(CONFIG + '[publish]\npostgres = "${SHOP}"\npostgres_schema = "public"')
    assert "may be someone else's" in project.run(DATE).faults[0]
    assert database.rows("select * from metrics") == [(1,)]


def sender(project, url="${SHOP}"):
    """A function that sends the project's results, which no command of the project does."""
    file = project.write("sending.toml", [f'{CONFIG}[publish]\npostgres = "{url}"'])
    return partial(send_to_postgres, read_configuration(file))


def row_counts(prefix=""):
    return "select " + ", ".join(
        f"(select count(*) from {prefix}{table.name}) as {table.name}" for table in summary_tables()
    )


def assert_copied(project, database):
    assert database.rows(row_counts("nightrank.")) == project.sql(row_counts()).rows()


@contextmanager
def held_up(database, table):
    """While it lasts, a sender stops just before it inserts into that table."""
    database.run(
        "create function pause() returns trigger language plpgsql as "
        "'begin perform pg_advisory_xact_lock_shared(7); return null; end'; "
        f"create trigger pause before insert on nightrank.{table} execute function pause()"
    )
    with database.connect() as holder, holder.cursor() as cursor:
        cursor.execute("select 1 from pg_advisory_lock(7)")
        cursor.fetchall()
        yield


@pytest.fixture
def send(project, database):
    """Sends to a copy that is one verdict behind."""
    send = sender(project)
    gate(project, model="absent")  # An invalid verdict is the quickest.
    send()
    gate(project, model="absent")
    return send


def test_a_reader_sees_the_old_rows_while_a_send_is_held_up_and_after_it_is_cut(project, database, send):
    before = database.rows(row_counts("nightrank."))
    with ThreadPoolExecutor() as pool, held_up(database, "verdicts"):
        sending = pool.submit(send)
        database.wait_for_blocked(1)
        during = database.rows(row_counts("nightrank."))
        database.run("select pg_terminate_backend(pid) from pg_stat_activity where wait_event_type = 'Lock'")
        assert isinstance(sending.exception(), ConnectionError)
    assert during == database.rows(row_counts("nightrank.")) == before
    send()
    assert_copied(project, database)


@pytest.mark.parametrize("isolation", ["read committed", "repeatable read"])
def test_two_senders_take_turns(project, database, send, isolation):
    name = database.url.rpartition("/")[2]
    with ThreadPoolExecutor() as pool, held_up(database, "metrics"):
        first = pool.submit(send)
        database.wait_for_blocked(1)
        database.run(f"alter database {name} set default_transaction_isolation = '{isolation}'")
        second = pool.submit(send)
        database.wait_for_blocked(2)
    assert (first.exception(), second.exception()) == (None, None)
    assert_copied(project, database)


def test_a_send_mends_rows_that_were_lost_or_doubled(project, database):
    send = sender(project)
    send()
    database.run(
        "delete from nightrank.headline; insert into nightrank.metrics select * from nightrank.metrics; "
        f"delete from nightrank.item_metrics where date = '{DATE}'"
    )
    send()
    assert_copied(project, database)


def test_a_nul_in_any_text_is_replaced(project, database):
    titles = tastes.events().select(pl.col("item_id").unique(), title=pl.lit("a\0b"))
    project.write("items.parquet", titles)
    broken = '[models.broken]\npath = "${SHOP}"\nquery = "select 1"\ntrained_until = 2030-01-01\n'
    named = broken.replace("broken", r'"a\u0000\\u0000"')
    project.configure(f'{CONFIG}{named}[items]\npath = "items.parquet"')
    project.run(DATE)
    gate(project, model="c\0d")
    sender(project)()
    assert ("a\ufffdb",) in database.rows("select distinct title from nightrank.item_metrics")
    names = "select jsonb_array_elements(models)->>'name' from nightrank.runs"
    assert ("a\ufffd\\u0000",) in database.rows(names)
    assert "c\ufffdd" in database.rows("select reasons[1] from nightrank.verdicts")[0][0]


def test_a_schema_name_is_measured_in_bytes(folder):
    folder.configure(f'{CONFIG}[publish]\npostgres_schema = "{"é" * 32}"')
    with pytest.raises(InputError, match="postgres_schema: the name has 64 bytes"):
        read_configuration(folder.config)


def test_a_role_needs_only_the_right_to_change_rows(project, database):
    sender(project)()
    role = f"writer_{database.url.rpartition('_')[2]}"
    database.run(
        f"create role {role} login password '{postgres.PASSWORD}'; grant usage on schema nightrank to {role}; "
        f"grant select, insert, delete on all tables in schema nightrank to {role}"
    )
    gate(project, model="absent")
    send = sender(project, database.url.replace("//shop:", f"//{role}:"))
    send()
    assert_copied(project, database)
    database.run("alter table nightrank.metrics drop ci_low")
    with pytest.raises(InputError, match=r": must be owner of table metrics\. Check"):
        send()


def test_tables_that_are_replicated_are_updated(project, database):
    send = sender(project)
    send()
    database.run(
        "create publication everything for all tables; "
        "alter table nightrank.metrics replica identity default"  # as version 0.2.0 made them
    )
    gate(project, model="absent")
    send()
    assert_copied(project, database)


def test_mlflow_gets_each_result_once(project, monkeypatch):
    monkeypatch.chdir(project.path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow import MlflowClient

    client = MlflowClient(uri := f"sqlite:///{project.path}/mlflow.db")
    training = client.create_run(client.create_experiment("nightrank")).info
    project.configure(f'{CONFIG}[publish]\nmlflow = "{uri}"')

    def logged():
        runs = client.search_runs([training.experiment_id], "metrics.ndcg_at_10 >= 0")
        return sorted(
            (run.data.tags["nightrank.date"], run.data.tags["nightrank.model"], value.value)
            for run in runs
            for value in client.get_metric_history(run.info.run_id, "ndcg_at_10")
        )

    verdict = gate(project, "--mlflow-run", training.run_id)
    tags = client.get_run(training.run_id).data.tags
    assert (tags["nightrank.verdict"], tags["nightrank.reasons"]) == ("pass", "\n".join(verdict["reasons"]))
    assert gate(project, "--mlflow-run", "0" * 32)["status"] == 2
    project.write("new.parquet", lists(right=0))
    for _ in range(2):
        assert not project.run(DATE).faults
        assert logged() == project.sql("select date::text, model, value from headline order by all").rows()
    project.command("forget", "--date", DATE)
    assert {date for date, _, _ in logged()} == {EARLIER}
    assert len(client.search_runs([training.experiment_id])) == 4 + 2 + 1
