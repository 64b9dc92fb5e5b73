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
