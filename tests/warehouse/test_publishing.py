from contextlib import closing

import duckdb
import polars as pl
from polars.testing import assert_frame_equal

from eval_core.warehouse.publishing import open_published, publish, publishing_lock
from eval_core.warehouse.querying import open_results
from eval_core.warehouse.runs import Runs, replace_parquet
from tests.support import tastes
from tests.support.tastes import DATE, gate, lists

project = tastes.evaluated


def tables(project):
    with closing(open_published(project.warehouse)) as results:
        names = {name for (name,) in results.execute("show tables").fetchall()} - {"publication", "changes"}
        return {name: pl.DataFrame(results.sql(f"from {name} order by all")).rows() for name in names}


def test_every_table_and_column_has_a_comment(project):
    gate(project)  # summaries are replaced, and per-user tables kept
    for listing in ("duckdb_tables()", "duckdb_columns()"):
        comments = project.sql(f"select comment from {listing} where not internal")["comment"]
        assert len(comments) > 10
        assert all(comments.to_list())


def test_publishing_a_restated_date_and_a_verdict_gives_what_a_rebuild_gives(project):
    project.write("new.parquet", lists(right=19))
    project.run(DATE)
    gate(project)
    updated = tables(project)
    (project.warehouse / "metrics.duckdb").unlink()
    publish(project.warehouse, "1GB")
    assert tables(project) == updated


def test_a_restated_date_replaces_the_per_user_rows(project):
    project.write("new.parquet", lists(right=0))
    project.run(DATE)
    query = "select max(value) from published.user_metrics where model = 'new' and candidates = 'full'"
    with closing(open_published(project.warehouse)) as published:
        assert published.execute(query).fetchall() == [(0,)]


def test_an_open_reader_keeps_its_state_while_a_pooled_one_sees_the_new(project):
    with closing(open_published(project.warehouse)) as reader, closing(duckdb.connect()) as pooled:
        pooled.execute(f"create view verdicts as from '{project.warehouse}/tables/verdicts.parquet'")
        assert pooled.execute("select count(*) from verdicts").fetchall() == [(0,)]
        gate(project)
        assert reader.execute("select count(*) from verdicts").fetchall() == [(0,)]
        assert pooled.execute("select count(*) from verdicts").fetchall() == [(1,)]


def test_a_damaged_database_is_rebuilt_or_else_refused(project):
    (database := project.warehouse / "metrics.duckdb").unlink()
    database.write_text("damaged")
    with publishing_lock(project.warehouse):
        assert "rebuilds it" in project.command("sql", "from runs").stderr
    assert project.command("sql", "--csv", "select count(*) as runs from runs").stdout.split() == [
        "runs",
        "2",
    ]


def test_runs_may_differ_in_their_tables_and_columns(project):
    old, new = Runs(project.warehouse).all()
    (old.folder / "ndcg_by_k.parquet").unlink()
    old.table("metrics").drop("worst").with_columns(undeclared=1).write_parquet(
        old.folder / "metrics.parquet"
    )
    for file in (*new.per_user_files("values"), *new.per_user_files("relevance")):
        replace_parquet(file, pl.read_parquet(file).with_columns(request_id=7))
    assert publish(project.warehouse, "1GB", afresh=True) == []
    assert project.sql("select distinct date from ndcg_by_k").item() == new.date
    assert project.sql("select distinct date from metrics where worst is not null").item() == new.date
    for table in ("user_values", "user_metrics", "relevance"):
        requests = project.sql(f"select distinct date, request_id from {table} order by date")
        assert requests.rows() == [(old.date, None), (new.date, "7")]


def test_the_views_of_codes_hold_the_rows_of_the_runs_files(project):
    for name in ("user_values", "user_metrics", "relevance"):
        query = f"from {name} where date = '{DATE}' order by all"
        with (
            closing(open_published(project.warehouse)) as published,
            open_results(project.warehouse) as every_date,
        ):
            rows = pl.DataFrame(published.sql(query))
            assert len(rows) > 100
            assert_frame_equal(rows, pl.DataFrame(every_date.sql(query)))
