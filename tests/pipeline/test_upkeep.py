import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from eval_core.warehouse.forgotten import Forgotten
from eval_core.warehouse.querying import published
from eval_core.warehouse.runs import Runs
from tests.support import small_log, task_logs, tastes
from tests.support.project import Folder
from tests.support.tastes import CONFIG, DATE, EARLIER, gate, relevant

project = tastes.evaluated
USER = relevant()["user_id"][0]


def size(project):
    return sum(file.stat().st_size for file in project.warehouse.rglob("*") if file.is_file())


def traces(project, text):
    """The files that hold it, as bytes or in a row, since compression hides it from a search of the bytes."""
    files = [file for file in project.warehouse.rglob("*") if file.is_file()]
    found = [file for file in files if text.encode() in file.read_bytes()]
    found += [
        file
        for file in files
        if file.suffix == ".parquet" and text in pl.read_parquet(file.read_bytes()).write_json()
    ]
    with published(project.warehouse) as results:
        for (table,) in results.execute("show tables").fetchall():
            query = f"select 1 from {table} as cells where contains(cells::text, ?) limit 1"
            found += [table] * len(results.execute(query, [text]).fetchall())
    return found


def test_prune_frees_space_and_keeps_summaries(project):
    metrics, before = project.sql("from metrics"), size(project)
    assert "1 run before" in project.command("prune", "--before", DATE).stdout
    assert project.sql("select distinct date::text from user_metrics").rows() == [(DATE,)]
    database = (project.warehouse / "metrics.duckdb").stat().st_size
    assert size(project) < before
    project.command("prune", "--before", "2026-01-01")
    assert (project.warehouse / "metrics.duckdb").stat().st_size < database
    assert not traces(project, USER)[1:]  # the event store
    assert project.sql("from metrics").equals(metrics)
    verdict = gate(project)
    assert (verdict["verdict"], verdict["model_run_id"]) == ("pass", f"{DATE}.2")


def test_forget_leaves_no_trace_of_a_user(project):
    assert {"tops", "hits"} <= {file.parent.name for file in traces(project, USER) if isinstance(file, Path)}
    project.configure(
        f'{CONFIG}where = "user_id != \\"{USER}\\""'
    )  # taken for a column, so the refusal quotes it
    assert project.run(DATE).faults
    assert USER in gate(project)["reasons"][0]
    project.configure(CONFIG)
    gate(project, "--override", f"{USER} asked for it", model="old", baseline="new")
    project.write("warehouse/work/left/by/a.kill", [USER])
    project.write("warehouse/publish.tmp/metrics.duckdb", [USER])
    others = project.sql(f"from user_metrics where user_id != '{USER}' order by all")

    result = project.command("forget", "--user", USER)
    assert f"Erased {len(tastes.events().filter(user_id=USER))} stored events" in result.stdout
    assert f"--date {EARLIER} --until {DATE}" in result.stdout
    assert not traces(project, USER)
    assert project.sql("from user_metrics order by all").equals(others)
    assert project.sql("select override from verdicts")[-1].item() == "[forgotten] asked for it"


def test_a_forgotten_user_stays_out_and_the_next_run_restates(project):
    project.command("forget", "--user", USER)
    assert project.sql("select outdated from runs").rows() == [(True,), (True,)]
    project.write("logs/late.csv", ["user_id,item_id,time", f"{USER},1,{DATE}"])
    project.run(DATE)
    current = project.sql(
        f"select users, outdated from headline join runs using (run_id) where runs.date = '{DATE}'"
    )
    assert current.unique().rows() == [(relevant()["user_id"].n_unique() - 1, False)]
    assert not traces(project, USER)


KILLED_AT = """
import os, sys
from eval_core.cli.main import app
step, calls = sys.argv.pop(1), int(sys.argv.pop(1))
def watch(event, arguments):
    global calls
    if event == "os.rename" and step in str(arguments[1]) and not (calls := calls - 1):
        os._exit(9)
sys.addaudithook(watch)
app()
"""


def kill_at(project, file, call, *arguments):
    """Run a command that dies just before it swaps a file into place."""
    command = [sys.executable, "-c", KILLED_AT, file, str(call), *map(str, arguments), "-c", project.config]
    assert subprocess.run(command, check=False).returncode == 9


@pytest.mark.parametrize(("file", "call"), [("per_user", 4), ("metrics.duckdb", 1)])
def test_a_killed_forget_is_finished_by_the_next(project, file, call):
    kill_at(project, file, call, "forget", "--user", USER)
    assert len(project.sql("from headline")) == 8
    assert project.command("forget", "--user", USER).exit_code == 0
    assert not traces(project, USER)
    assert project.sql("select bool_and(outdated) from runs").item()


def test_forget_withdraws_a_file_even_if_killed_once_it_is_gone(project):
    bad = project.write("logs/bad.csv", ["user_id,item_id,time", "load-test,1,2025-04-05"])
    project.run(DATE)
    content = bad.read_text()
    bad.unlink()
    kill_at(project, "events.duckdb", 1, "forget", "--file", bad)
    assert project.command("forget", "--file", bad).exit_code == 0
    assert not traces(project, "load-test")
    assert project.sql("select outdated from runs where is_current").rows() == [(False,), (True,)]
    project.write("logs/renamed.csv", content.splitlines())
    assert project.run(DATE).runs[0].id == f"{DATE}.3"
    assert not traces(project, "load-test")


@pytest.mark.parametrize(
    "arguments",
    [["forget"], ["forget", "--user", " "], ["forget", "--file", "absent.csv"], ["prune", "--before", DATE]],
)
def test_a_slip_is_refused_and_makes_no_warehouse(folder, arguments):
    assert folder.configure(CONFIG).command(*arguments).exit_code == 2
    assert not folder.warehouse.exists()


def test_a_moved_warehouse_reads_its_own_files(project, tmp_path_factory):
    rows = project.sql("from user_metrics order by all")
    moved = Folder(shutil.move(project.path, tmp_path_factory.mktemp("moved") / "it's [here] date=1"))
    assert moved.sql("from user_metrics order by all").equals(rows)
    assert gate(moved)["model_run_id"] == f"{DATE}.1"
    assert moved.command("forget", "--user", USER).exit_code == 0
    assert not traces(moved, USER)


def test_a_newer_format_is_refused_and_left_alone(project):
    (project.warehouse / "format").write_text("99\n")
    before = sorted(project.warehouse.rglob("*"))
    for arguments in (
        ["sql", "from runs"],
        ["prune", "--before", DATE],
        ["forget", "--user", USER],
        ["gate", "new", "--baseline", "old"],
    ):
        result = project.command(*arguments)
        assert (result.exit_code, "Upgrade nightrank" in result.stderr) == (2, True)
    assert sorted(project.warehouse.rglob("*")) == before


def test_a_dry_run_tells_what_forget_then_does_to_every_user_given(project):
    users = [USER, relevant()["user_id"][-1]]
    options, events = ["--user", users[0], "--user", users[1]], tastes.events()["user_id"].is_in(users).sum()
    before = project.sql("from user_metrics order by all")
    told = project.command("forget", *options, "--dry-run").stdout
    assert f"Would erase {events} stored" in told
    assert "2 dates would be" in told
    assert project.run(DATE).unchanged
    assert project.sql("from user_metrics order by all").equals(before)
    assert f"Erased {events} stored" in project.command("forget", *options).stdout
    assert not traces(project, users[0]) + traces(project, users[1])


def test_an_id_is_forgotten_in_any_spelling_that_the_reader_accepts(folder):
    small_log.write(folder).run(small_log.DATE)
    events = len(small_log.events().filter(user_id="1"))
    assert f"Erased {events} stored" in folder.command("forget", "--user", "1.0").stdout
    assert folder.sql("from relevance where user_id = '1'").is_empty()
    shown = Forgotten.read(folder.warehouse).without_users(pl.LazyFrame({"user": [1, 11, None]}), "user")
    assert shown.collect()["user"].to_list() == [11, None]


def test_an_id_in_the_settings_or_a_later_refusal_is_not_kept(project):
    config = CONFIG.replace("[log]", f"[log]\nwhere = \"user_id <> '{USER}'\"")
    project.configure(config).run(DATE)
    project.command("forget", "--user", USER)
    assert not traces(project, USER)
    (project.path / "logs/2025-03-01.csv").unlink()  # so that the store must recognise the settings
    project.configure(f'{config}where = "user_id != \\"{USER}\\""')
    assert "[forgotten]" in project.run(DATE).faults[0]
    assert gate(project)["verdict"] == "invalid"
    assert not traces(project, USER)


def test_forget_leaves_no_segment_that_singles_the_user_out(project):
    run = Runs(project.warehouse).all()[-1]
    tiny = run.table("metrics").filter(segment="all").with_columns(segment=pl.lit("town=Tiny"), users=1)
    pl.concat([run.table("metrics"), tiny], how="vertical_relaxed").write_parquet(
        run.folder / "metrics.parquet"
    )
    project.command("prune", "--before", "2026-01-01")
    assert traces(project, "town=Tiny")
    project.command("forget", "--user", USER)
    assert not traces(project, "town=Tiny")
    assert len(project.sql("from metrics where segment like 'activity=%'"))


def test_a_date_can_be_withdrawn_and_run_again(project):
    assert project.command("forget", "--date", "2025-03-01").exit_code == 2
    assert "Would withdraw 1 run" in project.command("forget", "--date", DATE, "--dry-run").stdout
    assert not project.command("forget", "--date", DATE).stderr
    for table in ("runs", "metric_revisions", "user_metrics", "published.relevance"):
        assert project.sql(f"select distinct date::text from {table}").item() == EARLIER
    assert project.run(DATE).runs[0].id == f"{DATE}.2"


def test_the_next_run_clears_the_draft_of_a_killed_command(project):
    kill_at(project, "events.json", 1, "forget", "--user", USER)
    assert list(project.warehouse.glob(".*.tmp"))
    project.run(DATE)
    assert not list(project.warehouse.glob(".*.tmp"))


@pytest.mark.parametrize("task", ["user", "next_item", "related_items", "rerank"])
def test_forget_reaches_every_table_of_every_task(folder, task):
    log = task_logs.random_log(0, events=900, users=20).with_columns(user=pl.format("person-{}-x", "user"))
    shown = log.select("user", "item", time=task_logs.CUTOFF, position=1, reward=pl.int_range(pl.len()) % 2)
    folder.write("shown.parquet", shown)  # without request ids, so each is made from its user's id
    impressions = '[impressions]\npath = "shown.parquet"\n' * (task == "rerank")
    task_logs.configure(folder, log, f'task = "{task}"\nseen = "keep"', impressions)
    assert not folder.run(task_logs.DATE).faults
    user = folder.sql("select min(user_id) from relevance").item()

    def naming_the_user():
        tables = {file.parent.name: pl.read_parquet(file) for file in folder.warehouse.rglob("per_user/*/*")}
        tables |= {file: pl.read_parquet(file) for file in folder.warehouse.rglob("*.parquet")}
        tables |= {
            f"sql {name}": folder.sql(f"from published.{name}") for name in ("user_values", "relevance")
        }
        return {name for name, rows in tables.items() if user in rows.write_json()}

    assert {"values", "relevance", "tops"} <= naming_the_user()
    assert folder.command("forget", "--user", user).exit_code == 0
    assert naming_the_user() == set()
    assert folder.sql("select count(*) from relevance").item() > 0
