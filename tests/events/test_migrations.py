"""A warehouse that nightrank 0.1.0 wrote opens whole. tests/data/write_format_1.py says what it holds."""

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


@pytest.fixture
def old(folder):
    with tarfile.open(Path(__file__).parents[1] / "data/format-1.tar.gz") as archive:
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
    assert (old.warehouse / "format").read_text() == "2\n"


def test_a_migration_that_stops_leaves_the_old_store(old, monkeypatch):
    def fill_disk(connection):
        migrations._to_format_2(connection)
        raise OSError("No space left on device")

    before = (old.warehouse / "events.duckdb").read_bytes()
    with monkeypatch.context() as patch:
        patch.setitem(migrations._MIGRATIONS, 2, fill_disk)
        with pytest.raises(OSError, match="No space"):
            old.run(DATE)
    assert (old.warehouse / "events.duckdb").read_bytes() == before
    assert ask(old.path, "select count(*) from events") == [
        (len(pl.read_parquet(old.path / "events.parquet")),)
    ]
