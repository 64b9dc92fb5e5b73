"""A warehouse that a release wrote opens whole. tests/data/write_warehouse.py says what each holds."""

import json
import tarfile
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from eval_core.events import migrations
from eval_core.warehouse.forgotten import Forgotten, user_hash
from eval_core.warehouse.publishing import open_published
from tests.support.reading import ask

DATE = "2025-03-06"


@pytest.fixture(params=[1, 2], ids="format {}".format)
def old(folder, request):
    with tarfile.open(Path(__file__).parents[1] / f"data/format-{request.param}.tar.gz") as archive:
        archive.extractall(folder.path, filter="data")
    return folder


def published(project, query):
    with closing(open_published(project.warehouse)) as connection:
        return pl.DataFrame(connection.sql(f"{query} order by all"))


def test_every_event_run_verdict_and_forgotten_user_is_kept(old):
    queries = {
        "values": "select run_id, model, metric, value from metric_revisions where segment = 'all'",
        "verdicts": "select verdict_id, verdict, reasons from verdicts",
    }
    before = {name: published(old, query) for name, query in queries.items()}
    scores = f"""select model, user_id, metric, value from user_metrics
        where date = '{DATE}' and candidates = 'full' and model in ('mine', 'popular', 'random')"""
    scored = published(old, scores)
    counts = (
        f"select name, count from data_quality where date = '{DATE}' and name like 'rows_%' and count > 0"
    )
    counted = published(old, counts)
    assert_frame_equal(old.sql(f"{scores} order by all"), scored)

    assert not old.run(DATE).faults
    events = ask(old.path, "select user_id, item_id, time, event, value from events")
    assert sorted(events) == sorted(pl.read_parquet(old.path / "events.parquet").rows())
    assert {time.day for _, _, time, _, _ in events} == set(range(1, 8))
    for name, query in queries.items():
        assert set(before[name].write_ndjson().splitlines()) <= set(
            published(old, query).write_ndjson().splitlines()
        )
    assert_frame_equal(published(old, scores), scored, abs_tol=1e-12, rel_tol=0)
    assert_frame_equal(published(old, counts), counted)
    assert Forgotten.read(old.warehouse).users == {user_hash("u7")}
    assert (old.warehouse / "format").read_text() == "3\n"


@pytest.mark.parametrize("old", [2], indirect=True)
def test_a_reader_gets_every_row_under_todays_schema_and_the_gate_reuses_no_old_values(old):
    names = published(old, "select table_name from duckdb_tables() where database_name = 'published'")[
        "table_name"
    ]
    before = {name: published(old, f"from {name}") for name in set(names) - {"publication"}}
    assert all(len(before[name]) for name in ("exposure", "leaks", "verdicts", "user_values"))
    assert old.command("report", old.path / "page.html").exit_code == 0
    for name, rows in before.items():
        after = published(old, f"from {name}")
        assert_frame_equal(after[rows.columns].cast(rows.schema, strict=False), rows, check_row_order=False)
    assert published(old, "select distinct curve_low from exposure").item() is None

    verdict = json.loads(
        old.command("gate", "mine", "--baseline", "popular", "--date", DATE, "--json").stdout
    )
    assert verdict["model_run_id"] not in before["runs"]["run_id"]
    bounded = old.sql("select checks[1].change_low is not null from verdicts order by issued_at").to_series()
    assert bounded.to_list() == [False, False, True]


def test_a_migration_that_stops_leaves_the_old_store(old, monkeypatch):
    fill = migrations._fill

    def fill_disk(connection, version):
        fill(connection, version)
        raise OSError("No space left on device")

    before = (old.warehouse / "events.duckdb").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "_fill", fill_disk)
        with pytest.raises(OSError, match="No space"):
            old.run(DATE)
    assert (old.warehouse / "events.duckdb").read_bytes() == before
    assert ask(old.path, "select count(*) from events") == [
        (len(pl.read_parquet(old.path / "events.parquet")),)
    ]
