"""Awkward lists, each a fault that other evaluators have had, through files and through frames."""

import json
from io import StringIO

import pandas as pd
import polars as pl
import pytest
from scipy.stats import ttest_rel

from eval_core import InputError, evaluate
from tests.support.project import nightrank

GRADED = "user_id,item_id,grade"
BINARY = "user_id,item_id"
RANKS = "user_id,item_id,rank"
SCORES = "user_id,item_id,score"
D2 = 0.6309298  # the discount of position 2

# name: (truth, recs, expected), with rows apart by spaces.
SCORED = {
    "textbook grades": (
        f"{GRADED} k,p,3 k,q,2 k,r,3 k,s,0 k,t,1",
        f"{RANKS} k,p,1 k,q,2 k,r,3 k,s,4 k,t,5",
        {"cg@5": 9, "dcg@5": 6.148712, "idcg@5": 6.323466, "ndcg@5": 0.972364, "ndcg(gain=exp)@5": 0.957478},
    ),
    "one score for everything is chance": (
        f"{BINARY} k,p",
        f"{SCORES} k,p,2 k,q,2 k,r,2",
        {"ndcg@2": (1 + D2) / 3, "mrr@2": 0.5, "hit_rate@1": 1 / 3},
    ),
    "a tie that the cutoff splits": (
        f"{GRADED} k,q,2 k,r,1",
        f"{SCORES} k,p,9 k,q,5 k,r,5 k,s,5",
        {"dcg@2": D2, "precision@2": 1 / 3, "map@2": 1 / 6, "hit_rate@2": 2 / 3},
    ),
    "rank beats score": (f"{BINARY} k,p", f"{RANKS},score k,q,2,8 k,p,1,1", {"ndcg@1": 1}),
    "scores one float apart": (f"{BINARY} k,p", f"{SCORES} k,q,0.3 k,p,0.30000000000000004", {"ndcg@1": 1}),
    "whole scores past float precision": (
        f"{BINARY} k,p",
        f"{SCORES} k,q,9007199254740992 k,p,9007199254740993",
        {"ndcg@1": 1},
    ),
    "ranks from zero and out of order": (f"{BINARY} k,p", f"{RANKS} k,p,1 k,q,0", {"mrr": 0.5}),
    "a row without an item leaves a gap": (f"{BINARY} k,p", f"{RANKS} k,,0 k,p,1", {"mrr": 0.5}),
    "ranks averaged over a tie": (f"{BINARY} k,p", f"{RANKS} k,q,1 k,p,2.5 k,r,2.5 k,s,4", {"mrr": 5 / 12}),
    "a gap": (f"{BINARY} k,p", f"{RANKS} k,q,1 k,p,4", {"mrr": 0.25}),
    "a long tie pushes ranks down": (f"{BINARY} k,p", f"{RANKS} k,q,1 k,r,1 k,s,1 k,p,2", {"mrr": 0.25}),
    "a repeat wastes its slot": (
        f"{BINARY} k,p k,q",
        f"{RANKS} k,p,1 k,p,2 k,p,3 k,q,4",
        {"precision@4": 0.5, "recall@3": 0.5, "map": 0.75},
    ),
    "a repeat does not tie with itself": (f"{BINARY} k,p", f"{SCORES} k,p,5 k,p,5 k,q,1", {"hit_rate@1": 1}),
    "repeated relevance is one pair": (
        f"{GRADED} k,p,1 k,p,3 k,q,1",
        f"{RANKS} k,p,1",
        {"recall": 0.5, "cg": 3},
    ),
    "the ideal is cut at k": (f"{BINARY} k,p k,q k,r", f"{RANKS} k,r,1", {"ndcg@1": 1, "map(over=min)@1": 1}),
    "the ideal holds unlisted items": (f"{GRADED} k,p,4 k,q,1", f"{RANKS} k,q,1", {"ndcg@2": 1 / (4 + D2)}),
    "a short list": (f"{BINARY} k,p", f"{RANKS} k,p,1", {"precision@4": 0.25, "ndcg@4": 1}),
    "fractional grades": (f"{GRADED} k,p,0.25 k,q,0.5", f"{RANKS} k,p,1", {"ndcg@1": 0.5}),
    "a tiny grade": (f"{GRADED} k,p,1e-30", f"{RANKS} k,p,1", {"ndcg(gain=exp)@1": 1}),
    "nothing relevant leaves a user out": (f"{GRADED} k,p,1 m,p,0", f"{RANKS} k,p,1 m,p,1", {"ndcg": 1}),
    "no list scores zero": (f"{BINARY} k,p m,p", f"{RANKS} k,p,1 other,p,1", {"ndcg": 0.5}),
    "zeros tell items apart": (f"{BINARY} k,05", f"{RANKS} k,5,1 k,05,2", {"mrr": 0.5}),
    "ids saved as floats": (f"{BINARY} 3,50", f"{RANKS} 3.0,51.0,1 3.0,50.0,2", {"mrr": 0.5}),
}
REFUSED = {
    "NaN score": (f"{BINARY} k,p", f"{SCORES} k,q,1 k,p,NaN", "the score is NaN"),
    "no score": (f"{BINARY} k,p", f"{SCORES} k,q,1 k,p,", "the score is missing"),
    "no item at all": (f"{BINARY} k,p", f"{RANKS} k,NULL,1 k,,2", "every row lacks its item id"),
    "most lists start at 0": (f"{BINARY} k,p", f"{RANKS} k,p,1 m,p,0 n,p,0", "2 at 0 and 1 at 1"),
    "scores named rank": (f"{BINARY} k,p", f"{RANKS} k,p,0.5", "not a whole number"),
    "negative rank": (f"{BINARY} k,p", f"{RANKS} k,p,-1", "not a whole number"),
    "negative grade": (f"{GRADED} k,p,1 k,q,-1", f"{RANKS} k,p,1", "the grade is negative"),
    "infinite grade": (f"{GRADED} k,p,inf", f"{RANKS} k,p,1", "the grade is infinite"),
    "play counts as exponents": (f"{GRADED} k,p,5000", f"{RANKS} k,p,1", "2^grade overflows"),
    "lost zeros": (f"{BINARY} k,08 k,09", f"{RANKS} k,8,1 k,9,2", "only in leading zeros"),
    "lost case": (f"{BINARY} k,AB k,CD", f"{RANKS} k,ab,1 k,cd,2", "only in letter case"),
    "accents written apart": (f"{BINARY} k,é", f"{RANKS} k,e\u0301,1", "accents"),
    "users lost zeros": (f"{BINARY} 01,p 02,p 10,p", f"{RANKS} 1,p,1 2,p,1 10,p,1", "user ids differ"),
    "no shared user": (f"{BINARY} k,p", f"{RANKS} 0,p,1", "share no user"),
    "nothing relevant": (f"{GRADED} k,p,0", f"{RANKS} k,p,1", "no row with a grade above 0"),
}


def score(folder, truth, recs, metrics):
    files = folder.write("truth.csv", truth), folder.write("recs.csv", recs)
    return nightrank("score", *files, "--json", *(f"--metric={name}" for name in metrics))


def values(result):
    assert result.exit_code == 0, result.stderr
    return {row["metric"]: row["value"] for row in json.loads(result.stdout)}


def as_frame(text):
    """Ids stay text unless they are floats."""
    text = "\n".join(text.split())
    return pl.read_csv(
        StringIO(text), schema_overrides={} if ".0," in text else {"user_id": str, "item_id": str}
    )


@pytest.mark.parametrize(("truth", "recs", "expected"), SCORED.values(), ids=SCORED)
def test_awkward_list_is_scored(folder, truth, recs, expected):
    assert values(score(folder, truth.split(), recs.split(), expected)) == pytest.approx(expected, abs=1e-6)
    for convert in (pl.DataFrame.clone, pl.DataFrame.lazy, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow):
        result = evaluate(convert(as_frame(recs)), convert(as_frame(truth)), expected)
        assert {name: result[name] for name in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("truth", "recs", "cause"), REFUSED.values(), ids=REFUSED)
def test_broken_list_is_refused(folder, truth, recs, cause):
    result = score(folder, truth.split(), recs.split(), ["ndcg(gain=exp)@2"])
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    with pytest.raises(InputError) as refusal:
        evaluate(as_frame(recs), as_frame(truth), ["ndcg(gain=exp)@2"])
    assert cause in str(refusal.value)


def test_refusal_names_the_file_and_line(folder):
    result = score(folder, [BINARY, "k,p"], [SCORES, "k,p,1", "k,q,2", "k,r,nan"], ["ndcg"])
    assert "recs.csv, line 4: the score is NaN" in result.stderr


def test_lost_zeros_are_refused_even_if_most_ids_have_none():
    items = [f"{number:04}" for number in range(980, 1100)]
    truth = pd.DataFrame({"user_id": 1, "item_id": items})
    recs = pd.DataFrame({"user_id": 1, "item_id": range(980, 1100), "rank": range(120)})
    with pytest.raises(InputError, match="'980' here, '0980' there"):
        evaluate(recs, truth)


def test_several_models_are_compared_by_paired_t_tests_with_holm(folder):
    ranks = {"a": [1, 1, 2, 1, 3, 1], "b": [2, 3, 2, 4, 4, 2], "c": [1, 2, 1, 3, 1, 5]}
    truth = folder.write("truth.csv", [BINARY, *(f"{user},p" for user in range(6))])
    files = [
        folder.write(f"{name}.csv", [RANKS, *(f"{user},p,{rank}" for user, rank in enumerate(by_user))])
        for name, by_user in ranks.items()
    ]
    rows = json.loads(nightrank("score", truth, *files, "-m", "mrr", "--json").stdout)
    found = {(row["model"], pair["versus"]): pair for row in rows for pair in row["comparisons"]}
    tests = {pair: ttest_rel(*([1 / rank for rank in ranks[name]] for name in pair)) for pair in found}
    adjusted = 0
    for step, pair in enumerate(sorted(tests, key=lambda pair: tests[pair].pvalue)):
        adjusted = min(1, max(adjusted, (3 - step) * tests[pair].pvalue))
        assert found[pair]["p_value"] == pytest.approx(adjusted)
        assert (found[pair]["ci_low"], found[pair]["ci_high"]) == pytest.approx(
            tuple(tests[pair].confidence_interval())
        )
    assert len(found) == 3
    assert "a − b" in nightrank("score", truth, *files, "-m", "mrr").stdout


def test_a_split_of_ones_own_with_every_option(folder):
    test = folder.write("test.csv", ["who,what,stars", "1,a,5", "1,b,2", "1,c,5", "2,b,4"])
    train = folder.write("train.csv", ["who,what", "1,c", "2,a", "3,a", "3,d"])
    recs = folder.write("mine.csv", ["who,what,rank", "1,c,1", "1,b,2", "1,a,3"])
    items = folder.write("items.csv", ["what", *"abcde"])
    result = nightrank(
        *(
            "score",
            test,
            recs,
            "-m",
            "mrr",
            "--history",
            train,
            "--min-rating",
            4,
            "--catalogue",
            items,
            "--baselines",
        ),
        *(
            "--sampled",
            "uniform:1",
            "--column",
            "user=who",
            "--column",
            "item=what",
            "--column",
            "grade=stars",
            "--json",
        ),
    )
    found = {(row["model"], row["candidates"]): row["value"] for row in json.loads(result.stdout)}
    assert found["mine", "full"] == pytest.approx((1 / 2 + 0) / 2)
    assert found["mine", "uniform:1"] == pytest.approx((1 / 3 * 1 / 2 + 2 / 3) / 2)
    assert found["popular", "full"] == pytest.approx((1 + (1 / 3 + 1 / 4) / 2) / 2)
    assert found["random", "uniform:1"] == pytest.approx(3 / 4)


def test_names_stay_text_in_the_terminal(folder):
    truth = folder.write("truth.csv", [BINARY, "k,p"])
    result = nightrank("score", truth, folder.write("[red]\x1b[2J.csv", [RANKS, "k,p,1"]))
    assert "[red]\\x1b[2J" in result.stdout


@pytest.mark.parametrize(
    ("column", "cause"),
    [("grades=points", "'grades', which is not a role"), ("grade=pionts", "column 'pionts'")],
)
def test_a_misspelt_column_is_refused_rather_than_ignored(folder, column, cause):
    truth = folder.write("truth.csv", ["user_id,item_id,points", "k,p,0", "k,q,2"])
    result = nightrank("score", truth, folder.write("recs.csv", [RANKS, "k,p,1"]), "--column", column)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_lists_of_nothing_but_unknown_items_are_pointed_out(folder):
    files = folder.write("truth.csv", [BINARY, "k,p"]), folder.write("recs.csv", [RANKS, "k,0,1", "k,1,2"])
    assert "not the model's own indices" in nightrank("score", *files).stdout


def test_a_few_lost_zeros_are_refused_where_ids_are_padded():
    truth = pl.DataFrame({"user_id": 1, "item_id": [f"{number:04}" for number in range(980, 1100)]})
    with pytest.raises(InputError, match="'999' here, '0999' there"):
        evaluate(pl.DataFrame({"user_id": 1, "item_id": range(999, 1009), "rank": range(10)}), truth)


def test_no_metric_that_was_asked_for_goes_unmentioned(tmp_path):
    scored = tmp_path / "scored.csv"
    scored.write_text("qid,item_id,label,score\n1,a,1,2.5\n1,b,0,-1\n")
    items = tmp_path / "items.csv"
    items.write_text("item_id,shelf\na,top\nb,low\n")
    alone = nightrank("score", scored, "-m", "log_loss")
    assert alone.exit_code == 2 and "Convert logits" in " ".join(alone.stderr.split())
    printed = nightrank(
        "score", scored, "--items", items, "-m", "exposure(by=shelf)@2", "-m", "log_loss"
    ).stdout
    assert "log_loss has no value" in printed and "shelf=top" in printed
