import polars as pl
import pytest

from tests.support import tastes
from tests.support.tastes import CONFIG, DATE, TRAINED, gate, gate_lists, lists, relevant

project = tastes.evaluated


def outcome(verdict, words):
    assert words in " ".join(verdict["reasons"])
    assert not verdict["may_ship"]
    return verdict["verdict"], verdict["status"]


def half_of(rows):
    return rows.filter(pl.col("user_id") < tastes.user_id(300))


def test_an_empty_output(project):
    assert outcome(gate_lists(project, lists().clear()), "given.parquet") == ("invalid", 2)


def test_a_half_missing_output(project):
    assert outcome(gate_lists(project, half_of(lists())), "`min_served`") == ("fail", 3)


def test_a_half_missing_output_behind_a_fallback(project):
    project.configure(f'{CONFIG}fallback = "popular"\n[gate]\nmargin = 0.9')
    assert outcome(gate_lists(project, half_of(lists())), "`min_served`") == ("fail", 3)


def test_a_wholly_leaked_output(project):
    leaked = relevant().with_columns(score=1.0)
    assert outcome(gate_lists(project, leaked), "`max_gain`") == ("invalid", 2)
    project.configure(f'{CONFIG}[gate]\nmetric = "precision@10"\nmin_served = 0')
    assert outcome(gate_lists(project, leaked, baseline="popular"), "nearly perfect") == ("invalid", 2)
    assert gate(project, baseline="popular")["verdict"] != "invalid"


def test_two_broken_models(project):
    project.write("old.parquet", lists(right=0))
    assert outcome(gate_lists(project, lists(right=0)), "not clearly above `random`") == ("invalid", 2)


def test_a_window_with_a_missing_day(folder):
    tastes.write(folder)
    (folder.path / "logs/2025-04-02.csv").unlink()
    assert outcome(gate(folder), "2025-04-02 has 0 events") == ("invalid", 2)
    assert not folder.warehouse.exists()


def test_scored_candidates_declared_or_not(project):
    others = relevant()[["user_id"]].unique().join(pl.DataFrame({"item_id": range(400)}), how="cross")
    negatives = others.join(tastes.events(), ["user_id", "item_id"], "anti").group_by("user_id").head(20)
    project.write("new.parquet", pl.concat([relevant(), negatives]).with_columns(score=pl.col("item_id") / 7))
    assert outcome(gate(project), "holds scored candidates") == ("invalid", 2)
    project.configure(f'{CONFIG}candidates = "uniform:20"')
    assert outcome(gate(project), "candidate sets only") == ("invalid", 2)


def test_too_few_users_leave_no_warehouse_though_they_were_scored(folder):
    tastes.write(folder, "[gate]\nmin_users = 5000")
    assert outcome(gate(folder), "`min_users`") == ("invalid", 2)
    assert not folder.warehouse.exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--path", "absent.parquet", *TRAINED], "no such file"),
        (["--path", "new.parquet"], "Add --trained-until"),
        (["--path", "new.parquet", "--trained-until", "soon"], "is not a date"),
        (["--path", "new.parquet", "--trained-until", f"{DATE}T00:00:01"], "past the date"),
        ([*TRAINED], "Give both"),
        (["--override", " "], "needs a reason"),
        (["--fresh", "absent.parquet"], "no such file"),
    ],
)
def test_bad_options(folder, monkeypatch, options, words):
    monkeypatch.chdir(tastes.write(folder).path)
    assert outcome(gate(folder, *options), words) == ("invalid", 2)
    assert not folder.warehouse.exists()


@pytest.mark.parametrize(
    ("baseline", "words"), [("new", "its own baseline"), ("oldd", "Did you mean 'old'?")]
)
def test_bad_baselines(folder, baseline, words):
    assert outcome(gate(tastes.write(folder), baseline=baseline), words) == ("invalid", 2)


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("margn = 0.1", "Did you mean 'margin'?"),
        ('guards = ["coverage@10"]', "is not a mean over users. Did you mean 'ndcg@10'?"),
        ('guards = ["average_popularity@10"]', "has no better direction"),
        ('metric = "mean_rank"', "List it under `guards`"),
        ('guards = ["recal@10"]', "Did you mean 'recall'?"),
        ('guards = [{ metric = "mrr@10", segment = "activity=mediun" }]', "Did you mean 'activity=medium'?"),
        ('guards = [{ metric = "mrr@10", segment = "popularity=tails" }]', "Did you mean 'popularity=tail'?"),
        ('reference = "neww"', "Did you mean 'new'?"),
    ],
)
def test_bad_rules(folder, rules, words):
    assert outcome(gate(tastes.write(folder, f"[gate]\n{rules}")), words) == ("invalid", 2)


def test_a_worse_model_beside_a_baseline_that_lacks_users(project):
    project.write("old.parquet", lists().filter(pl.col("user_id") >= tastes.user_id(200)))
    assert outcome(gate_lists(project, lists(right=15)), "where both serve") == ("fail", 3)


def test_other_lists_with_the_same_values(project):
    touched = tastes.events()[["user_id", "item_id"]].unique().with_columns(touched=True)
    rows = lists().join(touched, ["user_id", "item_id"], "left", maintain_order="left")
    misses_changed = pl.when("touched").then("item_id").otherwise((pl.col("item_id") + 200) % 400)
    verdict = gate_lists(project, rows.select("user_id", "rank", item_id=misses_changed), baseline="new")
    assert verdict["checks"][0]["change"] == 0
    assert outcome(verdict, "not ruled out") == ("inconclusive", 4)
