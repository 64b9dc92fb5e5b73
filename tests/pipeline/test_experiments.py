"""A/B tests, set against the stored runs."""

import datetime as dt
import json
import shlex
import shutil

import pytest
from polars.testing import assert_frame_equal

from eval_core import InputError
from eval_core.configuration import read_configuration
from eval_core.pipeline.experiment_input import read_experiments
from tests.pipeline.gating.test_recipes import knowing_two_days
from tests.support import tastes
from tests.support.project import Folder
from tests.support.report import DATE, Page, shop

pytestmark = pytest.mark.xdist_group("experiments")

HEADER = "experiment,control,treatment,start,kpi,lift,ci_low,ci_high"
TABLE = '[experiments]\npath = "tests.csv"\n'
ROW = "a,weak,strong,2024-03-12,clicks,0.03,0.01,0.05"


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """On its first date `strong` has 0.75 and `weak` 0.25. On its third they are the other way round."""
    folder = shop(Folder(tmp_path_factory.mktemp("experiments")), {"strong": 30, "weak": 10}, days=4)
    strong, weak = (folder.path / f"{number}/2024-03-12.parquet" for number in range(2))
    contents = strong.read_bytes(), weak.read_bytes()
    weak.write_bytes(contents[0])
    strong.write_bytes(contents[1])
    assert not folder.run(DATE, "2024-03-12").faults
    return folder


@pytest.fixture
def project(evaluated, folder):
    shutil.copytree(evaluated.path, folder.path, dirs_exist_ok=True)
    return folder.configure(folder.config.read_text() + TABLE)


def test_each_experiment_meets_the_last_window_that_ended_by_its_start(project):
    rows = [
        "as it ended,weak,strong,2024-03-11 00:00,clicks,0.03,0.01,0.05",
        "a minute early,weak,strong,2024-03-12 23:59,clicks,0.02,-0.01,0.05",
        "later,weak,strong,2024-03-13 00:00,clicks,0.04,0.01,0.07",
        "too early,weak,strong,2024-03-10 12:00,clicks,0.03,0.01,0.05",
        "misspelt,weak,storng,2024-03-13 00:00,clicks,0.03,0.01,0.05",
    ]
    project.write("tests.csv", [HEADER, *rows])
    printed = project.command("experiments").stdout
    offline = project.sql(
        "select experiment, difference, change from experiment_differences where metric = 'ndcg@10'"
    )
    assert sorted(offline.rows()) == [
        ("a minute early", 0.5, 2),
        ("as it ended", 0.5, 2),
        ("later", -0.5, -2 / 3),
    ]
    assert project.sql("select experiments, agreed from experiment_agreement where metric = 'ndcg@10'").row(
        0
    ) == (2, 1)
    assert printed.startswith(
        "Cannot tell yet which metric predicts clicks.\nOf 3 experiments, 2 are decisive (the interval excludes 0)."
    )
    assert "too early (strong against weak): nightrank run --date 2024-03-09" in printed
    assert "no model 'storng'. Did you mean 'strong'?" in printed

    [stale] = [line for line in printed.splitlines() if "a minute early" in line]
    assert project.command(*shlex.split(stale.partition(": nightrank ")[2]), "--no-prefect").exit_code == 0
    assert project.sql("select date from experiments where experiment = 'a minute early'").item() == dt.date(
        2024, 3, 11
    )
    project.command("forget", "--date", "2024-03-12")
    assert project.sql("select agreed from experiment_agreement where metric = 'ndcg@10'").item() == 2


def test_the_night_publishes_them_and_survives_a_bad_table(project):
    wins = [f"win {number},weak,strong,2024-03-11,clicks,3%,1%,5%" for number in range(6)]
    losses = [f"loss {number},weak,strong,2024-03-13,clicks,−3%,-5 %,-1%" for number in range(6)]
    project.write("tests.csv", [HEADER, *wins, *losses])
    assert not project.run(DATE).faults
    [kpi] = Page(project).data["experiments"]["kpis"]
    assert kpi["headline"].startswith("ndcg@10 predicts clicks: it agreed with 12 of 12 decisive experiments")
    assert json.loads(project.command("experiments", "--json").stdout)[0]["is_predictive"]

    project.write("tests.csv", [HEADER, ROW.replace("0.03", "0.3")])
    night = project.run("2024-03-11")
    assert (len(night.runs), "line 2: the lift lies outside its interval" in night.faults[0]) == (1, True)
    assert project.command("check").exit_code == 2
    assert project.sql("select count(*) from experiments").item() == 12
    project.configure(project.config.read_text().replace(TABLE, "")).run(DATE)
    assert project.sql("from experiment_agreement").is_empty()


def test_a_start_and_a_window_are_in_the_configured_zone(folder):
    shop(folder, {"strong": 30, "weak": 10}, TABLE).write(
        "tests.csv", [HEADER, ROW.replace("03-12", "03-11")]
    )
    folder.configure(f'timezone = "Asia/Tokyo"\n{folder.config.read_text()}').run(DATE)
    assert folder.sql("select date from experiments").item() == DATE
    assert "nightrank run" not in folder.command("experiments").stdout


def test_without_results_the_command_names_the_runs_and_makes_no_warehouse(folder):
    shop(folder, {"strong": 30, "weak": 10}, TABLE).write("tests.csv", [HEADER, ROW])
    printed = folder.command("experiments").stdout
    assert ("nightrank run --date 2024-03-11" in printed, folder.warehouse.exists()) == (True, False)


def read(folder, lines, settings=""):
    folder.write("tests.csv", lines)
    return read_experiments(
        read_configuration(folder.configure(f'[log]\npath = "log"\n{TABLE}{settings}').config)
    )


@pytest.mark.parametrize(
    ("lines", "settings"),
    [
        ([HEADER, ROW.replace("0.03,0.01,0.05", "3,1,5")], 'unit = "percent"'),
        ([HEADER, ROW.replace("0.03,0.01,0.05", "103%,1.01,1.05")], 'unit = "ratio"'),
        ([HEADER, ROW.replace("0.03,0.01,0.05", "+3%,1.0%,0.05")], 'unit = "share"'),
        ([HEADER.title().replace(",", ";"), "a;weak; strong ;12 Mar 2024;clicks;3,0 %;1%;5%"], ""),
        ([HEADER.replace("kpi", "goal"), ROW], 'columns = { kpi = "goal" }'),
    ],
)
def test_every_spelling_gives_shares(folder, lines, settings):
    clean = read(folder, [HEADER, ROW])
    assert clean.row(0)[:8] == ("a", "weak", "strong", "clicks", dt.datetime(2024, 3, 12), 0.03, 0.01, 0.05)
    assert_frame_equal(read(folder, lines, settings), clean)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (
            "b,weak,strong,2024-03-12,clicks,0.6,0.2,1.0",
            'lift could be a percentage or a share.*unit = "percent"',
        ),
        ("b,weak,strong,2024-03-12,clicks,0.06,0.01,0.05", "lift lies outside its interval"),
        ("b,weak,strong,2024-03-12,clicks,0.03,0.05,0.01", "lift lies outside its interval"),
        ("b,weak,strong,2024-03-12,clicks,,0.01,0.05", "lift is missing"),
        ("b,weak,strong,,clicks,0.03,0.01,0.05", "start is missing"),
        ("b,weak,weak,2024-03-12,clicks,0.03,0.01,0.05", "the control and the treatment are the same model"),
        ("b,weak,strong,2024-03-12,clicks,0.03,0.01,inf", "a number is infinite"),
        (ROW.replace("clicks", "Clicks"), "an earlier row has the same experiment"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(folder, row, words):
    with pytest.raises(InputError, match=f"tests.csv, line 3: .*{words}"):
        read(folder, [HEADER, ROW, row])


def test_percent_signs_beside_bare_numbers_need_a_unit(folder):
    with pytest.raises(InputError, match="line 2: the ci_low has no percent sign"):
        read(folder, [HEADER, ROW.replace("0.03", "3%")])


def test_a_run_with_a_suspected_leak_says_nothing_of_any_metric(folder):
    tastes.write(folder, TABLE).write("new.parquet", knowing_two_days())
    folder.write(
        "tests.csv",
        [HEADER, "a,old,new,2025-04-06,clicks,3%,1%,5%", "b,popular,old,2025-04-06,clicks,3%,1%,5%"],
    )
    assert "may have seen the window" in folder.run(tastes.DATE).answer.title
    assert folder.sql("select distinct experiment from experiment_differences").rows() == [("b",)]
