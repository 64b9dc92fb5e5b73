"""Stages in Python, the run, the command and the report."""

import polars as pl
import pytest

from eval_core import Factors, InputError, Split
from tests.support import tastes
from tests.support.report import Page
from tests.support.tastes import DATE

TRUTH = {"ann": ["a", "b"], "bo": ["c", "d"]}
SOURCES = {"one": {"ann": ["a", "x", "b"], "bo": ["x", "c"]}, "two": {"ann": ["a"], "bo": ["d"]}}
RANKED = {"ann": ["x", "a"], "bo": ["x", "y", "d"]}
FUNNEL = 'sources = ["old", "repeat"]\nsource_depth = 15\n'


def test_the_first_line_says_where_to_work():
    stages = Split(TRUTH).stages(RANKED, SOURCES, depth=2, metric="recall@2")
    assert stages.table.rows() == [
        ("(all)", 0.75, None, 0.75, None),
        ("one", 0.5, 0.25, 0.5, 0.5),
        ("two", 0.5, 0.25, 0.5, 0.5),
    ]
    assert repr(stages).startswith(
        "Ranking loses 0.50 of recall@2, and retrieval loses 0.25. "
        "The source one adds least: without it, the ceiling falls by 0.25.\n"
    )


def test_retrieval_is_not_blamed_for_what_no_list_could_hold():
    stages = Split(TRUTH).stages(RANKED, {"all": TRUTH}, metric="precision@4")
    assert (stages.ranking_loss, stages.retrieval_loss) == (0.25, 0)


def test_a_ranking_of_the_whole_catalogue_adds_only_its_first_places_to_the_pool():
    model = Factors(["ann", "bo"], [[1.0], [1.0]], list("abcd"), [[4.0], [3.0], [2.0], [1.0]])
    stages = Split(TRUTH).stages(model, {"one": {"bo": ["c"]}}, depth=1, metric="mrr@1")
    assert stages.table["source", "recall"].rows() == [("(all)", 0.5), ("one", 0.25), ("(other)", 0.25)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "need names"),
        ({"sources": [SOURCES["one"]]}, "need names"),
        ({"sources": {"same": RANKED}}, "the model itself"),
        ({"sources": SOURCES, "depth": 0}, "depth is 0"),
        ({"sources": SOURCES, "metric": "coverage@2"}, "cannot use coverage@2. They need a ranking metric"),
    ],
)
def test_python_refuses(options, words):
    with pytest.raises(InputError, match=words):
        Split(TRUTH).stages(RANKED, **options)


def test_the_run_the_command_and_the_report_agree_with_python(folder):
    tastes.write(folder)
    assert 'sources = ["..."]' in folder.command("stages", "new").stderr
    [plain] = folder.run(DATE).runs
    folder.configure(tastes.CONFIG + FUNNEL)
    assert "nightrank run" in folder.command("stages", "new").stderr
    expected = Split.from_configuration(folder.config, DATE).stages("new")

    printed = folder.command("run", "--no-prefect", "--date", DATE, "--verbose").stdout
    assert f"new: {expected.headline}" in printed
    assert folder.command("stages", "new").stdout.startswith(expected.headline)
    stored = folder.sql("from stages where source = 'old'").row(0, named=True)
    [old] = expected.table.filter(source="old").rows(named=True)
    assert {column: stored[column] for column in old} == pytest.approx(old)
    assert stored["value"] == pytest.approx(
        folder.sql("select value from headline where model = 'new'").item()
    )
    assert stored["depth"] == 15
    assert [found["headline"] for found in Page(folder).day["stages"]] == [expected.headline]
    assert folder.run(DATE).runs[0].models["new"]["fingerprint"] == plain.models["new"]["fingerprint"]
    folder.configure(tastes.CONFIG + FUNNEL.replace("15", "16"))
    assert (
        "`sources` or `source_depth` of 'new' in nightrank.toml have changed"
        in folder.command("stages", "new").stderr
    )


def test_a_refused_source_costs_only_the_stages(folder):
    tastes.write(folder, FUNNEL).write(
        "old.parquet", pl.DataFrame({"user_id": ["nobody"], "item_id": 1, "rank": 1})
    )
    result = folder.command("run", "--no-prefect", "--date", DATE)
    assert result.exit_code == 2
    assert "the stages are not measured" in result.stdout
    assert "new" in folder.sql("from headline")["model"]
    assert folder.sql("from stages").is_empty()
    assert "as 'old' was refused" in folder.command("stages", "new").stderr


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('sources = ["new"]', "names the model itself"),
        ('sources = ["oldd"]', "Did you mean 'old'?"),
        ("source_depth = 5", "without `sources`"),
        ('sources = ["old"]\ncandidates = "uniform:10"', "orders given candidates"),
    ],
)
def test_bad_settings(folder, settings, words):
    result = folder.configure(tastes.CONFIG + settings).command("stages", "new")
    assert result.exit_code == 2
    assert words in result.stderr
