"""Damage is named with its way out, and never changes a number in silence."""

import os
import shutil

import polars as pl
import pytest

from eval_core.errors import InputError
from eval_core.warehouse.publishing import publish
from tests.support import tastes
from tests.support.tastes import DATE, EARLIER, gate, lists

project = tastes.evaluated
USER = tastes.relevant()["user_id"][0]


def cut_short(file):
    file.write_bytes(file.read_bytes()[:100])


def garble(file):
    content = file.read_bytes()
    file.write_bytes(content[:4] + b"\xff" * 200 + content[204:])


def flip_a_bit(file):
    """Such a file often still decodes, to wrong values."""
    content = bytearray(file.read_bytes())
    content[len(content) // 3] ^= 1
    file.write_bytes(content)


def names(result, file):
    return str(file) in (result.stdout + result.stderr).replace("\n", "")


@pytest.mark.parametrize(
    ("damage", "has_checksums"), [(flip_a_bit, True), (os.remove, True), (garble, False)]
)
def test_damaged_per_user_rows_are_named_and_stop_neither_a_night_nor_an_erasure(
    project, damage, has_checksums
):
    before = project.sql("select model, value from headline order by all")
    folder = project.warehouse / "runs" / EARLIER / "0001/per_user"
    if not has_checksums:  # as in format 1
        (folder / "checksums.json").unlink()
    damage(file := next(folder.glob("values/*")))
    result = project.command("sql", "select max(columns(*)) from user_values")
    assert (result.exit_code, names(result, file), "prune" in result.stderr) == (2, True, True)
    (folder / "suspect").unlink()
    assert not project.command("forget", "--date", DATE).exit_code
    night = project.run(DATE)
    assert (night.faults, [str(file) in note for note in night.notes]) == ([], [True])
    assert project.sql("select model, value from headline order by all").equals(before)
    result = project.command("forget", "--user", USER)
    assert (result.exit_code, names(result, file), folder.exists()) == (0, True, False)


def test_diff_and_the_gate_name_a_damaged_file_until_it_is_restored(project):
    file = next((project.warehouse / "runs" / DATE).glob("0001/per_user/tops/*"))
    content = file.read_bytes()
    flip_a_bit(file)
    result = project.command("diff", "new", "old")
    assert (result.exit_code, names(result, file)) == (2, True)
    result = project.command("gate", "new", "--baseline", "old", "--date", DATE)
    assert (result.exit_code, names(result, file)) == (0, True)
    file.write_bytes(content)
    assert publish(project.warehouse, "1GB") == []
    assert len(project.sql("select distinct date from published.relevance")) == 1


def test_garbled_summaries_of_the_previous_run_do_not_stop_tonights(project):
    project.command("forget", "--date", DATE)
    for file in (project.warehouse / "runs" / EARLIER).glob("0001/*.parquet"):
        garble(file)
    night = project.run(DATE)
    assert (night.faults, "run.parquet is damaged" in night.notes[0]) == ([], True)


@pytest.mark.parametrize(
    ("name", "damage"), [("run.parquet", cut_short), ("comparisons.parquet", garble), ("", shutil.rmtree)]
)
def test_a_damaged_old_run_is_named_and_stops_nothing(project, name, damage):
    damage(place := project.warehouse / "runs" / EARLIER / "0001" / name)
    project.write("new.parquet", lists(right=19))
    assert not project.run(DATE).faults
    assert project.sql("select distinct date::text from headline").item() == DATE
    result = project.command("forget", "--user", USER)
    assert (result.exit_code, str(place) in result.stderr.replace("\n", "")) == (0, True)
    assert project.run(EARLIER).runs[0].id == f"{EARLIER}.2"
    assert publish(project.warehouse, "1GB") == []


def test_a_superseded_run_does_not_stand_in_for_a_lost_one(project):
    project.write("new.parquet", lists(right=0))
    shutil.rmtree(project.run(DATE).runs[0].folder)
    assert "0002 is missing" in publish(project.warehouse, "1GB")[0]
    assert project.sql(f"from headline where date = '{DATE}'").is_empty()


def test_a_stray_copy_is_ignored_but_not_by_forget(project):
    copy = shutil.copytree(run := project.warehouse / "runs" / DATE / "0001", run.with_name("0001 copy"))
    cut_short(next(run.glob("per_user/values/*")))
    assert gate(project)["verdict"] == "pass"
    assert "0001 copy is not a run" in " ".join(project.command("forget", "--user", USER).stderr.split())
    assert not (run / "per_user").exists()
    assert USER not in pl.read_parquet(copy / "per_user/relevance")["user_id"]


def test_a_corrupt_store_is_named_and_can_be_loaded_again(project):
    before, store = project.sql("select value from headline"), project.warehouse / "events.duckdb"
    content = bytearray(store.read_bytes())
    for block in range(3 * 4096 + 2**18, len(content), 2**18):
        content[block + 100] ^= 1
    store.write_bytes(content)
    result = project.command("forget", "--user", USER)
    assert (result.exit_code, "events.duckdb cannot be read" in " ".join(result.stderr.split())) == (2, True)
    store.unlink()
    assert project.run(DATE).unchanged
    assert project.sql("select value from headline").equals(before)


def test_a_lost_store_loses_neither_events_nor_the_forgotten(project):
    project.command("forget", "--user", USER)
    (project.warehouse / "events.duckdb").unlink()
    (project.path / "logs/2025-03-01.csv").unlink()
    for _ in range(2):
        with pytest.raises(
            InputError, match=r"lacks \d+ of the events that it held, from 2025-03-01 to 2025-03-01"
        ):
            project.run(DATE)
        project.command("forget", "--user", "nobody")
    (project.warehouse / "events.json").unlink()
    assert not project.run(DATE).faults
    assert project.sql(f"from relevance where user_id = '{USER}'").is_empty()


def test_a_restored_backup_does_not_bring_a_user_back(project):
    backup = (store := project.warehouse / "events.duckdb").read_bytes()
    project.command("forget", "--user", USER)
    store.write_bytes(backup)
    assert not project.run(DATE).faults
    assert project.sql(f"from relevance where user_id = '{USER}'").is_empty()
    assert USER.encode() not in store.read_bytes()
