import os

import polars as pl
import pytest

from eval_core.errors import InputError
from eval_core.events.store import EventStore
from eval_core.warehouse.publishing import publishing_lock
from eval_core.warehouse.querying import open_results
from tests.support import tastes
from tests.support.tastes import DATE, EARLIER

project = tastes.evaluated

WRITING = [
    "copy (select 1) to '{file}'",
    "with x as (copy (select 1) to '{file}' (use_tmp_file false)) from x",
    "from query('with x as (co' || 'py (select 1) to ''{file}'') from x')",
    "from \"QUERY\" /* a comment */ ('select 1')",
    "from json_execute_serialized_sql(json_serialize_sql('select 1'))",
    "from enable_profiling(format = 'json', save_location = '{file}'); select 1",
    "from system.main.enable_logging(storage = 'file', storage_path = '{file}')",
    "from force_checkpoint()",
    "explain analyze copy (select 1) to '{file}'",
    "explain (analyze) attach '{warehouse}/metrics.duckdb.wal' as other",
    "select 'é'; attach '{warehouse}/events.duckdb'",
    "export database '{warehouse}/dump'",
    "set enable_external_access = true",
    "create table made as pivot headline on model using first(value)",
    "delete from metrics",
    "with gone as (delete from metrics returning 1) from gone",
    "pragma enable_profiling",
    "install httpfs",
    "from read_text('{warehouse}/format')",
    "-- nothing",
    "explain (",
]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_no_statement_changes_the_warehouse(project):
    before, file = contents(project.path), next(project.warehouse.glob("runs/*/*/per_user/values/*"))
    for statement in WRITING:
        with pytest.raises(InputError):
            # Naming the table is what opens its files to the query.
            project.sql(statement.format(file=file, warehouse=project.warehouse) + "\n-- user_metrics")
    assert contents(project.path) == before


def test_every_kind_of_query_works(project):
    def column(name, query):
        return project.sql(query)[name].to_list()

    assert column("new", "pivot headline on model using count(*) group by date") == [1, 1]
    assert "ci_low" in column("column_name", "describe metrics")
    assert set(column("count", "summarize headline")) == {8}
    assert "verdicts" in column("name", "SHOW TABLES;")
    for explain in ("explain", "explain analyze", "explain (format json)"):
        assert "headline" in column("explain_value", f"{explain} (from headline)")[0]
    assert column("copy", "/* set */ select 'copy; attach' as \"copy\" from range(1)") == ["copy; attach"]
    assert column("day", "select distinct date::text as day from user_metrics order by 1") == [EARLIER, DATE]


def test_a_query_does_not_wait_for_a_run(project):
    with EventStore(project.warehouse), publishing_lock(project.warehouse):
        assert len(project.sql(f"from relevance where date = '{DATE}'")) == len(tastes.relevant())


def test_a_query_writes_nothing_so_the_warehouse_may_be_read_only(project):
    paths = [project.warehouse, *project.warehouse.rglob("*")]
    for path in paths:
        path.chmod(0o555)
        os.utime(path, (0, 0))  # root ignores the mode, but a new entry would still show in its folder's time
    assert project.command("sql", "select count(*) from user_metrics").exit_code == 0
    assert {path.stat().st_mtime for path in paths} == {0}


def test_a_notebook_reaches_every_date_and_its_own_files(project):
    user = tastes.relevant()["user_id"][0]
    plans = project.write("plans.parquet", pl.DataFrame({"user_id": [user], "plan": "gold"}))
    with open_results(project.warehouse) as results:
        dates = results.sql("select distinct date::text from user_metrics order by 1").fetchall()
        wide = f"select \"ndcg@10\" from user_values join '{plans}' using (user_id) order by all"
        long = f"select value from user_metrics where metric = 'ndcg@10' and user_id = '{user}' order by all"
        assert results.sql(wide).fetchall() == results.sql(long).fetchall() != []
    assert dates == [(EARLIER,), (DATE,)]


def test_ids_survive_a_join_and_an_export_and_csv_says_what_it_changed(project):
    ids = ["-NxAb3", "007", "=1+1"]
    query = [
        "sql",
        "select id from mine, publication order by id",
        "--join",
        project.write("mine.csv", ["id", *ids]),
    ]
    printed = project.command(*query, "--csv")
    assert printed.stdout.split() == ["id", "'-NxAb3", "007", "'=1+1"]
    assert "(2 in all)" in " ".join(printed.stderr.split())
    project.command(*query, "--out", project.path / "out.csv")
    assert (project.path / "out.csv").read_text().split() == ["id", *ids]
    project.command(*query, "--out", project.path / "out.parquet")
    assert pl.read_parquet(project.path / "out.parquet")["id"].to_list() == ids
    assert project.command(*query, "--out", project.warehouse / "tables/runs.parquet").exit_code == 2
