import json
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from eval_core.configuration import read_configuration
from eval_core.pipeline.gating import run_gate
from eval_core.warehouse.runs import replace_parquet
from tests.support import tastes
from tests.support.project import nightrank
from tests.support.tastes import CONFIG, DATE, TRAINED, gate, gate_lists, lists, run_ids

project = tastes.evaluated


def test_a_better_model_passes_on_stored_values_and_is_recorded(project):
    before, verdict = run_ids(project), gate(project)
    assert (verdict["verdict"], verdict["status"], run_ids(project)) == ("pass", 0, before)
    values = dict(project.sql(f"select model, value from headline where date = '{DATE}'").rows())
    [check] = verdict["checks"]
    assert (check["candidate"], check["baseline"]) == pytest.approx((values["new"], values["old"]))
    assert check["users"] == tastes.relevant()["user_id"].n_unique()
    stored = project.sql("from verdicts").row(named=True)
    assert (stored["verdict_id"], stored["reasons"]) == (verdict["verdict_id"], verdict["reasons"])
    assert (stored["model_trained_until"].day, stored["baseline_trained_until"].day) == (29, 28)


def test_the_text_says_why_and_gives_both_cutoffs(project):
    result = project.command("gate", "old", "--baseline", "new")
    assert result.exit_code == 3
    for words in (
        f"FAIL: old against new on {DATE}",
        "clearly a loss",
        "until 2025-03-28",
        "until 2025-03-29",
    ):
        assert words in result.stdout


def test_an_identical_output_passes_under_the_baselines_name_without_a_new_run(project, monkeypatch):
    (elsewhere := project.path / "elsewhere").mkdir()
    (elsewhere / "copy.parquet").write_bytes((project.path / "old.parquet").read_bytes())
    monkeypatch.chdir(elsewhere)
    verdict = gate(project, "--path", "copy.parquet", *TRAINED, model="old")
    assert (verdict["verdict"], len(run_ids(project))) == ("pass", 2)
    text = project.command("gate", "old", "--baseline", "old", "--path", "copy.parquet", *TRAINED).stdout
    assert re.match(r"PASS: old \(.*copy.parquet\) against old \(old.parquet\)", text)


def test_a_changed_file_is_judged_again_and_the_nightly_results_stay(project):
    headline, first = project.sql("from headline"), gate(project)
    project.write("new.parquet", lists(right=5))
    second = gate(project)
    assert (first["verdict"], second["verdict"]) == ("pass", "fail")
    assert first["model_fingerprint"] != second["model_fingerprint"]
    assert (second["model_run_id"], second["baseline_run_id"]) == (f"{DATE}.2", f"{DATE}.1")
    assert project.sql("select verdict from verdicts")["verdict"].to_list() == ["pass", "fail"]
    assert project.sql("from headline").equals(headline)


def test_late_events_are_judged_again(project):
    project.write("logs/late.csv", ["user_id,item_id,time", f"newcomer,1,{DATE}"])
    verdict = gate(project)
    assert verdict["checks"][0]["users"] == tastes.relevant()["user_id"].n_unique() + 1
    assert verdict["baseline_run_id"] == f"{DATE}.2"


def test_runs_that_order_their_users_differently_are_paired_by_user(project):
    for table in ("values", "lists"):
        for file in project.warehouse.glob(f"runs/{DATE}/*/per_user/{table}/*"):
            replace_parquet(
                file, pl.read_parquet(file).reverse()
            )  # This keeps the run whole, so it is reused.
    verdict = gate_lists(project, lists(right=15).reverse())
    assert (verdict["model_run_id"], verdict["baseline_run_id"]) == (f"{DATE}.2", f"{DATE}.1")
    assert verdict["reasons"] == ["Both models give every user the same list, so their ndcg@10 is the same."]


def test_a_scoring_function_is_scored_every_time(project):
    project.write(
        "shelf_scorer.py",
        [
            "import numpy as np",
            "def score(users, items):",
            "    shelves = np.array([int(user[-1]) for user in users])",
            "    return 1.0 * (shelves[:, None] == np.array([int(item) // 40 for item in items]))",
        ],
    )
    project.configure(f'{CONFIG}[models.net]\nscorer = "shelf_scorer:score"\ntrained_until = {DATE}\n')
    runs = [gate(project, model="net")["model_run_id"] for _ in range(2)]
    assert runs == [f"{DATE}.2", f"{DATE}.3"]


def test_inconclusive_ships_only_where_configured(project):
    verdict = gate_lists(project, lists(seed=1), baseline="new")
    assert (verdict["verdict"], verdict["status"]) == ("inconclusive", 4)
    assert verdict["margin_supported"] > 0.02
    assert gate_lists(project, lists(seed=1), "--margin", 0.3, baseline="new")["verdict"] == "pass"
    project.configure(f"{CONFIG}[gate]\nship_inconclusive = true")
    verdict = gate_lists(project, lists(seed=1), baseline="new")
    assert (verdict["verdict"], verdict["status"]) == ("inconclusive", 0)


def test_an_override_ships_a_failure_and_never_an_invalid_verdict(project):
    assert gate(project, "--override", "a legal duty", model="old", baseline="new")["status"] == 0
    assert gate(project, "--override", "a legal duty", model="absent")["status"] == 2
    stored = project.sql("select verdict, may_ship, override from verdicts").rows()
    assert stored == [("fail", True, "a legal duty"), ("invalid", False, None)]


def test_the_reference_catches_what_the_baseline_lets_through(project):
    project.write("worse.parquet", worse := lists(right=8))
    worse_model = f'[models.worse]\npath = "worse.parquet"\ntrained_until = {DATE}\n'
    project.configure(f'{CONFIG}{worse_model}[gate]\nreference = "new"')
    verdict = gate_lists(project, worse, model="retrained", baseline="worse")
    assert (verdict["verdict"], verdict["reference"]) == ("fail", "new")
    assert ["reference" in reason for reason in verdict["reasons"]] == [True]


def test_guards_measure_what_the_nightly_run_does_and_can_fail(project):
    people = [tastes.user_id(number) for number in range(tastes.USERS)]
    project.write("users.csv", pl.DataFrame({"user_id": people, "country": ["de", "fr", "fr", "fr"] * 150}))
    segments = ["country=de", "activity=medium", "popularity=tail"]
    guards = ", ".join(f'{{ metric = "Recall@20", segment = "{segment}" }}' for segment in segments)
    project.configure(
        f'{CONFIG}[segments]\nattributes = "users.csv"\n[evaluation]\nmetrics = ["recall@20"]\nsampled = []\n'
        f"[gate]\nguards = [{guards}]"
    )
    in_de = pl.col("user_id").is_in(people[::4])
    project.write("new.parquet", pl.concat([lists(right=4).filter(in_de), lists().filter(~in_de)]))
    verdict = gate(project)
    assert verdict["verdict"] == "fail"
    assert ["country=de" in reason for reason in verdict["reasons"]] == [True]
    project.run(DATE)
    nightly = project.sql(f"from metrics where date = '{DATE}' and model = 'new' and metric = 'recall@20'")
    for segment, check in zip(segments, verdict["checks"][1:], strict=True):
        assert (check["candidate"], check["users"]) == pytest.approx(
            nightly.filter(segment=segment)["value", "users"].row()
        )


def test_run_gate_returns_a_verdict_for_bad_input(project):
    verdict = run_gate(read_configuration(project.config), "new", "old", date="2025-03-01")
    assert (verdict.verdict, verdict.may_ship, verdict.exit_status) == ("invalid", False, 2)
    assert "past the date" in str(verdict)
    assert json.loads(json.dumps(verdict.as_dict()))["date"] == "2025-03-01"


def test_the_gate_does_not_import_prefect():
    code = (
        "import sys, eval_core.cli.main, eval_core.cli.printing.verdicts; sys.exit('prefect' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_example_in_the_docs_promotes_a_model(folder, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "gate.md").read_text(encoding="utf-8")
    tastes.write(folder)
    for name, code in re.findall(r"```\w+\n# (nightrank\.toml|train\.py)\n(.*?)```", page, re.DOTALL):
        folder.write(name, [code])
    monkeypatch.chdir(folder.path)
    result = nightrank(
        *re.findall(r"(?m)^nightrank (.*--write-fresh.*)", page)[0].split(), "--margin", 0.2
    )  # on a small log
    assert result.exit_code == 0, result.output
    assert folder.sql("select verdict, fresh_path is not null from verdicts").rows() == [("pass", True)]
    assert pl.read_parquet(folder.path / "serving.parquet")["user_id"].n_unique() == tastes.USERS


def test_cold_users_need_no_list_against_popular(project):
    cold = [f"newcomer-{number},1000,{DATE}" for number in range(60)]
    project.write("logs/cold.csv", ["user_id,item_id,time", *cold])
    project.write("new.parquet", lists())
    verdict = gate(project, "--margin", 0.9, baseline="popular")
    assert verdict["verdict"] == "pass", verdict["reasons"]


def test_windows_pool_each_dates_own_file(folder):
    dates = ["2025-03-16", "2025-03-23", DATE]
    tastes.write(folder).configure(
        CONFIG.replace("2025-03-28", dates[0]) + '[models.dated]\npath = "{date}.parquet"'
    )
    for seed, date in enumerate(dates):
        folder.write(f"{date}.parquet", lists(seed=seed))
    pooled = gate(folder, "--windows", 3, model="dated")
    assert [window["date"] for window in pooled["windows"]] == dates
    rows = pl.read_parquet(folder.warehouse / "runs/*/*/per_user/values/*").filter(
        model="dated", segment="all"
    )
    assert (pooled["checks"][0]["candidate"], pooled["checks"][0]["users"]) == pytest.approx(
        (rows["ndcg@10"].mean(), rows["user_id"].n_unique())
    )
    assert (pooled["verdict"], folder.sql("select len(windows) from verdicts").item()) == ("pass", 3)

    folder.write(f"{DATE}.parquet", lists(right=9))  # Earlier gains must not hide that the newest one broke.
    assert DATE in gate(folder, "--windows", 3, "--margin", 0.1, model="dated")["reasons"][0]
    assert "at most 4" in gate(folder, "--windows", 5, model="dated")["reasons"][0]


def test_what_publishing_finds_amiss_is_said_beside_the_verdict(project):
    (project.warehouse / "runs" / DATE / "0001 copy").mkdir()
    result = project.command("gate", "new", "--baseline", "old")
    assert (result.exit_code, "0001 copy" in result.stderr) == (0, True)


def test_the_json_bounds_the_change_as_the_table_does(project):
    [check] = gate(project)["checks"]
    table = project.command("gate", "new", "--baseline", "old", "--date", DATE).stdout.split("\n\n")[1]
    assert check["change_low"] < check["change"] < check["change_high"]
    assert [f"{check[key]:+.1%}" for key in ("change", "change_low", "change_high")] == re.findall(
        r"\+[\d.]+%", table
    )
    assert project.sql("select max(checks[1].change_low) from verdicts").item() == pytest.approx(
        check["change_low"]
    )


def test_a_weighted_metric_leaves_out_the_users_who_have_no_weight_today(folder):
    metric, prices = "recall(weight=price)@10", pl.DataFrame({"item_id": range(400), "price": [2, 5] * 200})
    folder.write("items.csv", prices.gather_every(3))
    tastes.write(folder, f'[items]\npath = "items.csv"\n[evaluation]\nmetrics = ["{metric}"]').run(DATE)
    folder.write("items.csv", prices)
    verdict = gate_lists(folder, lists().reverse(), baseline="new")
    assert verdict["reasons"] == [
        f"Both models give every user the same list, so their {metric} is the same."
    ]
    priced = tastes.relevant().filter(pl.col("item_id") < 400)
    assert (
        verdict["checks"][0]["users"]
        == priced["user_id"].n_unique()
        < tastes.relevant()["user_id"].n_unique()
    )


@pytest.mark.parametrize("gap_in", ["new", "old"])
def test_a_guard_on_the_top_k_takes_a_user_without_a_list(folder, gap_in):
    folder.write("items.csv", pl.DataFrame({"item_id": range(400), "genre": list("abcd") * 100}))
    tastes.write(
        folder, '[items]\npath = "items.csv"\n[gate]\nmargin = 0.1\nguards = ["diversity(by=genre)@10"]'
    )
    folder.write("old.parquet", lists())
    folder.write(f"{gap_in}.parquet", lists().filter(pl.col("user_id") != tastes.relevant()["user_id"][0]))
    verdict, users = gate(folder), tastes.relevant()["user_id"].n_unique()
    guard = verdict["checks"][-1]
    assert (verdict["verdict"], guard["users"]) == ("pass", users - (gap_in == "old"))
    assert (guard["change"] < -1e-9) == (gap_in == "new")
