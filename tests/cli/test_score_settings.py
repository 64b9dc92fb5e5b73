"""Inputs with two readings: `score` refuses them, and each choice that it advises gives that choice's value."""

import json
import re
import shlex

import pytest

from tests.support.project import nightrank

TRUTH = "user_id,item_id k,p m,p"
RANKS = "user_id,item_id,rank k,q,1 k,p,2 m,q,1 m,p,2"
FIRST = 1.0
SECOND = 0.5

# name: (truth, recs, the mean reciprocal rank under each advised option), with rows apart by spaces.
DOUBTFUL = {
    "a flag": ("user,item,bought k,p,yes k,q,no", RANKS, [SECOND, FIRST]),
    "a flag that shows late": ("user,item,bought " + "k,q,0 " * 1500 + "k,p,1", RANKS, [SECOND, FIRST]),
    "graded targets": ("user,item,target k,q,0 k,p,2 m,p,3", RANKS, [SECOND, 0.75]),
    "a rising number beside a rating": (
        TRUTH,
        "user,item,rating,g k,p,5,1 k,q,1,2 m,p,5,3 m,q,1,4",
        [SECOND, FIRST],
    ),
    "a label and a rating": ("user,item,rating,label k,p,5,1 k,q,2,0", RANKS, [SECOND, FIRST]),
    "a model's score in the truth": ("user,item,y,score k,p,1,0.1 k,q,0,0.8", RANKS, [SECOND, FIRST]),
    "a number beside a rating": (
        TRUTH,
        "user,item,rating,guess k,p,5,1.5 k,q,1,2.5 m,q,1,9 m,p,4,8",
        [SECOND, FIRST],
    ),
    "two scores": (TRUTH, "user,item,score,prediction k,p,2,1 k,q,1,2 m,p,2,1 m,q,1,2", [SECOND, FIRST]),
    "a logged position": (TRUTH, "user,item,position,score k,q,1,1 k,p,2,2 m,p,1,2 m,q,2,1", [FIRST, 0.75]),
    "ranks that ascend with scores": (
        TRUTH,
        "user,item,rank,score k,q,1,1 k,p,2,2 m,q,1,3 m,p,2,4",
        [FIRST, SECOND],
    ),
    "unsorted scores": (TRUTH, "user,items,scores k,q|p,1|2 m,q|p,3|4", [FIRST, SECOND]),
    "two list separators": (TRUTH, "user\titems k\tq;r|p m\tq;r|p", [SECOND, 0]),
}


@pytest.fixture(autouse=True)
def _in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder.path)


def score(folder, truth, recs, *options):
    folder.write("truth.csv", truth.split(" "))
    folder.write("my recs.csv", recs.split(" "))
    return nightrank("score", "truth.csv", "my recs.csv", "-m", "mrr", "--json", *options)


def mrr(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)[0]["value"]


@pytest.mark.parametrize(("truth", "recs", "expected"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_each_advised_option_gives_its_reading(folder, truth, recs, expected):
    refusal = score(folder, truth, recs)
    assert (refusal.exit_code, refusal.stdout) == (2, "")
    advice = re.findall(r"--(?:column|read) (?:'[^']*'|truth\.csv:\w+=\w*)", refusal.stderr)
    results = [score(folder, truth, recs, *shlex.split(option)) for option in advice]
    # Lists of nothing but unknown items may be refused.
    assert [0 if "q;r" in recs and result.exit_code else mrr(result) for result in results] == expected


@pytest.mark.parametrize(
    ("truth", "recs"),
    [
        ("user,item,note,timestamp,n k,p,x,1772359200,0.5 m,p,y,1772359201,3", RANKS),
        ("user,item,*,^u.*$,label_text k,p,x,y,z m,p,z,y,x", RANKS),
        (",user,item 0,k,p 1,m,p 4,m,p", RANKS),
        ("user,item,grade,clicked k,p,1,0 m,p,1,1", RANKS),
        (TRUTH, "user,item,rank,score k,q,1,1 k,p,2,2 m,q,1,4 m,p,2,3"),
        (TRUTH, "user,item,position,score k,q,1,2 k,p,2,2 m,q,1,4 m,p,2,3"),
        (TRUTH, "user,item,score,probability k,q,2,0.9 k,p,1,0.7 m,q,4,0.2 m,p,3,0.1"),
        (TRUTH, "user,item,rating,est k,q,1,4 k,p,5,3 m,q,1,4 m,p,5,3"),
    ],
)
def test_columns_that_change_nothing_stop_nothing(folder, truth, recs):
    assert mrr(score(folder, truth, recs)) == SECOND


def test_settings_belong_to_the_input_that_they_name(folder):
    options = ["--read", "truth.csv:separator=#", "--read", "truth.csv:header=false"]
    options += ["--column", "truth.csv:item=1", "--column", "truth.csv:user=2"]
    assert mrr(score(folder, "p#k p#m", RANKS, *options)) == SECOND


def test_a_position_for_all_inputs_leaves_a_header_alone(folder):
    recs = "item,user,score q,k,2 p,k,1 q,m,2 p,m,1"
    assert mrr(score(folder, "k,p m,p", recs, "--column", "user=1", "--column", "item=2")) == SECOND
    assert "No input takes column 3 as the rank" in score(folder, TRUTH, recs, "--column", "rank=3").stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--column", "trut.csv:user=1"], "Did you mean 'truth.csv'?"),
        (["--read", "seperator=;"], "Did you mean 'separator'?"),
        (["--read", "header=maybe"], "header cannot be 'maybe'"),
        (["--column", "user=a", "--column", "user=b"], "sets user twice"),
        (["--catalogue", "a", "--catalogue", "b"], "given twice"),
    ],
)
def test_bad_options(folder, options, cause):
    result = score(folder, TRUTH, RANKS, *options)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_third_column_without_a_header_may_be_the_grade(folder):
    positions = ["--column", "user=1", "--column", "item=2"]
    assert "--column truth.csv:grade=3" in score(folder, "k,p,4 k,q,0", RANKS, *positions).stderr
    assert mrr(score(folder, "k,p,4 k,q,0", RANKS, *positions, "--column", "truth.csv:grade=3")) == SECOND


def test_markers_are_ids_if_the_advised_option_says_so(folder):
    truth = "user,item k,NULL"
    recs = "user,item,rank k,NULL,1"
    assert "--read truth.csv:missing_ids=." in score(folder, truth, recs).stderr
    assert mrr(score(folder, truth, recs, "--read", "missing_ids=")) == FIRST


def test_the_advised_filter_quotes_a_columns_name(folder):
    recs = "user,item,rank,my-run k,q,1,a k,p,2,a m,q,1,a m,p,2,a k,p,1,b k,q,2,b"
    advice = re.search(r"--read .*(?=; or merge)", score(folder, TRUTH, recs).stderr)[0]
    assert mrr(score(folder, TRUTH, recs, *shlex.split(advice))) == SECOND


def test_every_history_counts(folder):
    folder.write("a.csv", ["user,item", "k,q"])
    folder.write("b.csv", ["item;user", "q;m"])
    assert mrr(score(folder, TRUTH, RANKS, "--history", "a.csv", "--history", "b.csv")) == FIRST


def test_json_has_counts_and_readings_and_warns_on_standard_error(folder):
    result = score(folder, TRUTH, "user,item,rank k,p,1")
    [row] = json.loads(result.stdout)
    assert row["counts"]["users_without_list"] == 1
    assert row["readings"]["truth.csv"] == "user=user_id, item=item_id"
    assert "1 scored user (50.0%) has no list" in result.stderr
    assert "my recs.csv: user=user, item=item, rank=rank" in result.stderr


def test_sessions_on_both_sides_must_be_named_or_merged(folder):
    truth = "user,visit_id,item k,1,p k,2,q"
    recs = "user,visit_id,item,rank k,1,q,1 k,2,p,1"
    assert "--column request=visit_id" in score(folder, truth, recs).stderr
    assert mrr(score(folder, truth, recs, "--column", "request=visit_id")) == 0
    assert mrr(score(folder, truth, recs, "--column", "request=")) == FIRST
    assert mrr(score(folder, truth, "user,item,rank k,p,1")) == FIRST


def test_one_table_with_a_label_and_a_score(folder):
    folder.write("scored.csv", ["qid,label,score", "k,0,0.9", "k,1,0.1", "m,1,0.8", "m,0,0.2"])
    assert mrr(nightrank("score", "scored.csv", "-m", "mrr", "--json")) == (SECOND + FIRST) / 2
