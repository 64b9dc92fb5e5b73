"""What is committed reaches every reader, whatever became of its writer."""

import shutil

import pytest

from eval_core.configuration import read_configuration
from eval_core.pipeline.gating import GateOptions, issue_verdict
from eval_core.warehouse import catching_up
from eval_core.warehouse.publishing import publishing_lock
from eval_core.warehouse.querying import open_results
from tests.support import tastes
from tests.support.tastes import gate

project = tastes.evaluated
COUNT = "select count(*) from verdicts"


def unpublished_verdict(project):
    return issue_verdict(read_configuration(project.config), GateOptions("new", "old")).id


def test_sql_shows_a_verdict_that_was_never_published(project):
    verdict_id = unpublished_verdict(project)
    assert verdict_id in project.command("sql", "select verdict_id from verdicts").stdout


def test_so_does_the_report(project):
    verdict_id = unpublished_verdict(project)
    assert project.command("report", project.path / "page.html").exit_code == 0
    assert verdict_id in (project.path / "page.html").read_text(encoding="utf-8")


def test_so_does_a_notebook(project):
    unpublished_verdict(project)
    with open_results(project.warehouse) as results:
        assert results.execute(COUNT).fetchall() == [(1,)]


def test_a_verdict_reaches_the_warehouses_page(project):
    assert gate(project)["verdict_id"] in (project.warehouse / "report.html").read_text(encoding="utf-8")


def test_a_reader_does_not_wait_for_a_publisher(project):
    unpublished_verdict(project)
    with publishing_lock(project.warehouse):
        result = project.command("sql", "--csv", COUNT)
    assert (result.stdout.split()[-1], "being published" in result.stderr) == ("0", True)


def test_a_reader_who_may_not_write_is_told_what_is_missing(project, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError(13, "Permission denied", "publish.lock")

    unpublished_verdict(project)
    monkeypatch.setattr(catching_up, "publish", refuse)  # Root, as in CI, may write anywhere.
    with pytest.warns(UserWarning, match="may lack the newest"), open_results(project.warehouse) as results:
        assert results.execute(COUNT).fetchall() == [(0,)]


def test_current_results_and_a_lone_copy_are_left_as_they_are(project):
    gate(project)
    (copy := project.path / "copy").mkdir()
    shutil.copy(project.warehouse / "metrics.duckdb", copy)
    for warehouse in (project.warehouse, copy):
        (warehouse / "publish.lock").unlink(missing_ok=True)
        before = {file: file.stat().st_mtime_ns for file in warehouse.iterdir()}
        with open_results(warehouse) as results:
            assert results.execute(COUNT).fetchall() == [(1,)]
        assert {file: file.stat().st_mtime_ns for file in warehouse.iterdir()} == before
