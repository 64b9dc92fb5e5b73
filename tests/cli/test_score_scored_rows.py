"""`score` on rows that hold their own labels: one table, several, or an SVMlight file with its predictions."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import ndcg_score, roc_auc_score

from eval_core import InputError, compare, evaluate
from tests.support.project import nightrank

QUERIES = 6
random = np.random.default_rng(3)
QIDS = np.arange(QUERIES).repeat(5)
LABELS = np.concatenate([random.permutation([0, 0, 1, 2, 0]) for _ in range(QUERIES)])
SCORES = {name: random.normal(size=len(QIDS)) for name in ("old", "new")}
NDCG = {
    name: [ndcg_score([LABELS[qid == QIDS]], [scores[qid == QIDS]], k=3) for qid in range(QUERIES)]
    for name, scores in SCORES.items()
}


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scored(name):
    return pl.DataFrame({"qid": QIDS, "label": LABELS, "score": SCORES[name]})


def assert_both_are_compared(*files):
    result = nightrank("score", *files, "-m", "ndcg@3", "--json")
    assert result.exit_code == 0, result.stderr
    old, new = json.loads(result.stdout)
    assert (old["model"], new["model"]) == ("old", "new")
    assert [old["value"], new["value"]] == pytest.approx([np.mean(NDCG["old"]), np.mean(NDCG["new"])])
    assert old["comparisons"][0]["p_value"] == pytest.approx(ttest_rel(NDCG["old"], NDCG["new"]).pvalue)


def refusal(*arguments):
    result = nightrank("score", *arguments)
    assert result.exit_code == 2
    return " ".join(result.stderr.split())


@pytest.mark.parametrize("has_items", [False, True])
def test_two_scored_files_are_compared_in_any_order_of_rows(has_items):
    items = {"item_id": pl.int_range(pl.len()) % 3} if has_items else {}  # which repeat within a query
    scored("old").with_columns(**items).write_csv("old.csv")
    scored("new").with_columns(**items).sort("score").write_parquet("new.parquet")
    assert_both_are_compared("old.csv", "new.parquet")


@pytest.mark.parametrize(
    "changed", [scored("new").head(-1), scored("new").with_columns(label=pl.col("label").replace(2, 1))]
)
def test_scored_files_with_other_requests_or_labels_are_refused(changed):
    scored("old").write_parquet("old.parquet")
    changed.write_parquet("new.parquet")
    assert "requests or labels differ" in refusal("old.parquet", "new.parquet")
    with pytest.raises(InputError, match="requests or labels differ"):
        compare({"old": scored("old"), "new": changed})


@pytest.mark.parametrize("side_file", [None, "test.txt.query", "test.txt.group"])
def test_an_svmlight_file_with_predictions(side_file):
    features = np.random.default_rng(0).random((len(QIDS), 3)).round()
    dump_svmlight_file(features, LABELS, "test.txt", query_id=None if side_file else QIDS, comment="a note")
    if side_file:
        np.savetxt(side_file, np.bincount(QIDS), fmt="%d")
    for name, scores in SCORES.items():
        np.savetxt(f"{name}.txt", scores)
    assert_both_are_compared("test.txt", "old.txt", "new.txt")


def test_the_negative_class_of_an_svmlight_file_is_not_relevant(tmp_path):
    (tmp_path / "test").write_text("+1 qid:1 1:2\n-1 qid:1 1:3\n-1 qid:2 1:2\n+1 qid:2 1:3")
    (tmp_path / "model").write_text("0.9\n0.1\n0.8\n0.2")
    [row] = json.loads(nightrank("score", "test", "model", "-m", "mrr", "--json").stdout)
    assert row["value"] == (1 + 1 / 2) / 2


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"test": "1 qid:1 1:2\n0 qid:1 1:3"}, "holds no scores"),
        ({"test": "1 1:2\n0 1:3", "model": "1\n2"}, "neither test.query nor test.group"),
        ({"test": "1 1:2\n0 1:3", "model": "1\n2", "test.query": "3"}, "add up to 3 lines, but test has 2"),
        ({"test": "1 1:2\n0 1:3", "model": "1\n2", "test.group": "1\nx"}, "test.group, line 2: 'x'"),
        ({"test": "1 qid:1 1:2\n0 1:3", "model": "1\n2"}, "test, line 2"),
        ({"test": "1 qid:1 1:2\n0 qid:1 1:3", "model": "1"}, "has 1 prediction, but test has 2 lines"),
        ({"test": "1 qid:1 1:2\n0 qid:1 1:3", "model": "0\n1\n2"}, "--read model:header=true"),
        ({"test": "1 1:2\n0 1:3", "model": "1 1:2\n0 1:3", "test.query": "2"}, "labels and no predictions"),
        ({"test": "1 qid:1 1:2\n0 qid:1 1:3", "model": "1\t2\n3\t4"}, "it has 2 columns"),
        (
            {"test": "1:0.5 qid:1 1:2 # a\n0:1 qid:1 1:3", "model": "1\nnan"},
            "model, line 2 (test, line 2): the score is NaN",
        ),
    ],
)
def test_svmlight_files_that_do_not_fit(tmp_path, files, cause):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cause in refusal(*(name for name in files if "." not in name))


def test_it_is_said_that_given_candidates_are_not_sampled():
    scored("old").write_parquet("old.parquet")
    printed = " ".join(nightrank("score", "old.parquet", "--sampled", "uniform:2").stdout.split())
    assert "--sampled does not apply to old" in printed
    assert "request=qid" in printed


def test_each_row_is_an_impression_even_of_one_item():
    rows = pl.DataFrame(
        {"user": 1, "item": [7, 7, 8, 7, 9], "label": [1, 0, 0, 1, 1], "score": [0.1, 0.8, 0.4, 0.6, 0.3]}
    )
    assert evaluate(rows, metrics=["auc"])["auc"] == pytest.approx(
        roc_auc_score(rows["label"], rows["score"])
    )
    with pytest.raises(InputError, match="'coverage@2' would count the repeats as different items"):
        evaluate(rows, metrics=["auc", "coverage@2"])


@pytest.mark.parametrize("total", ["Total,2,1.7", "All,2,"])
def test_a_total_row_is_no_query(tmp_path, total):
    (tmp_path / "rows.csv").write_text(f"qid,label,score\n1,1,0.2\n1,0,0.6\n2,1,0.4\n2,0,0.5\n{total}\n")
    assert evaluate("rows.csv", metrics=["mrr"])["mrr"] == 0.5
    (tmp_path / "rows.csv").write_text("qid,label,score\na,1,0.2\na,0,0.6\nb,1,0.4\n")
    assert evaluate("rows.csv", metrics=["mrr"])["mrr"] == 0.75


def test_labels_as_postgres_writes_booleans():
    rows = pl.DataFrame({"qid": 1, "label": ["f", "t", "f"], "score": [0.9, 0.5, 0.1]})
    assert evaluate(rows, metrics=["auc"])["auc"] == 0.5


def test_predictions_that_equal_their_click_rates_are_calibrated():
    rates = pl.DataFrame({"qid": [1, 1, 2], "label": [0.6, 0.1, 0.25]}).with_columns(score="label")
    assert evaluate(rates, metrics=["calibration"])["calibration"] == pytest.approx(1)


def test_the_first_of_two_scored_files_can_be_the_truth_alone():
    rows = scored("old").with_columns(item_id=pl.int_range(pl.len()))
    rows.write_parquet("all.parquet")
    rows.filter(pl.col("label") > 0).write_parquet("best.parquet")
    advice = "--column all.parquet:grade=label --column all.parquet:score="
    assert advice in refusal("all.parquet", "best.parquet")
    options = [*advice.split(), "-m", "recall@2", "--json"]
    [row] = json.loads(nightrank("score", "all.parquet", "best.parquet", *options).stdout)
    assert (row["model"], row["value"]) == ("best", 1)
