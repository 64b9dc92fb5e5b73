"""Tables with two readings are refused, and each setting that the refusal names gives its own reading's value."""

import re
import tomllib
from io import StringIO

import numpy as np
import polars as pl
import pytest

from eval_core import Input, InputError, evaluate
from eval_core.readers.possible_grades import HEAD_ROWS
from tests.support.reading import read

TRUTH = "user,item k,p m,p"

# name: (truth, model, metric, the value under each setting that is advised), with rows apart by spaces.
RIVALS = {
    "searches of one user": (
        None,
        "user,srch_id,item,label,score k,7,p,1,.8 k,7,q,0,.7 k,9,r,1,.4 k,9,s,0,.3",
        "auc",
        [1, 1, 3 / 4],
    ),
    "two models in one table": (
        None,
        "run,qid,item,label,score a,1,p,1,.8 b,1,p,1,.2 a,1,q,0,.3 b,1,q,0,.7",
        "auc",
        [1 / 2, 1, 1 / 2],
    ),
    "folds with one request id each": (
        None,
        "user,request_id,fold,label,score k,1,0,1,.8 k,1,0,0,.7 k,1,1,1,.4 k,1,1,0,.3",
        "auc",
        [1, 3 / 4],
    ),
    "steps whose ranks start again": (
        "session_id,turn,item k,1,p k,2,q",
        "session_id,turn,item,rank k,1,q,1 k,1,x,2 k,2,p,1 k,2,y,2",
        "hit_rate@2",
        [0, 1, 1],
    ),
    "the wanted item beside the recommended one": (
        TRUTH,
        "user,item_id,predictedItemId,rank k,p,q,1 k,p,p,2 m,p,r,1 m,p,p,2",
        "mrr",
        [1 / 2, 1],
    ),
    "the last item beside the next one": (
        "user,item,next_item k,q,p m,p,q",
        "user,item,rank k,p,1 m,q,1",
        "mrr",
        [1, 0],
    ),
    "a ranker's output beside the logged position": (
        None,
        "qid,label,position,lgbm 1,0,1,-.5 1,1,2,.5",
        "mrr",
        [1, 1 / 2],
    ),
    "a probability beside a hard prediction": (
        None,
        "qid,label,prediction,p_click 1,0,1,.7 1,1,1,.9 1,0,0,.1",
        "mrr",
        [1, 3 / 4],
    ),
    "logits beside candidates": (TRUTH, "user,items,z k,p|q,-1.5|2.5 m,p|q,0.5|1.5", "mrr", [1 / 2, 1]),
    "constant logits": (TRUTH, "user,items,z k,p|q,0.5|0.5 m,p|q,0.5|0.5", "mrr", [3 / 4, 1]),
    "a padded label": (None, "qid,label,score 1,0,.2 1,1,.6 1,-1,.7", "auc", [1]),
    "lists that may have lost their first item": (TRUTH, "user,item,rank k,p,0 m,p,1", "mrr", [3 / 4]),
}


def frame(text):
    return pl.read_csv(StringIO("\n".join(text.split())))


def advised_settings(refusal):
    found = re.findall(r'columns = \{.*?\}|(?:where|query) = "(?:[^"\\]|\\.)*"', str(refusal))
    return [tomllib.loads(setting) for setting in found]


@pytest.mark.parametrize(("truth", "model", "metric", "expected"), RIVALS.values(), ids=RIVALS)
def test_each_advised_setting_gives_its_reading(truth, model, metric, expected):
    tables = {"truth": truth and frame(truth), "recs": frame(model)}
    with pytest.raises(InputError) as refusal:
        evaluate(**tables, metrics=[metric])
    at_fault = "truth" if str(refusal.value).startswith("truth") else "recs"
    values = []
    for settings in advised_settings(refusal.value):
        if settings.get("columns", {}).get("request"):  # which both tables need
            result = evaluate(**tables, metrics=[metric], **settings)
        else:
            result = evaluate(**tables | {at_fault: Input(tables[at_fault], **settings)}, metrics=[metric])
        values.append(result[metric])
    assert values == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "user,item,rank,origin k,q,1,als k,r,2,als k,p,3,top k,s,4,top",
        "user,item,rank,caption k,q,1,Hat k,r,1,Cap k,p,3,Bag",
        "user,item,rank,logit k,q,1,.1 k,r,2,.9 k,p,3,.5",
        "user,item,rank,last_item_id k,q,1,p k,r,2,p k,p,3,p",
        "user,item,rank,parent_item_id k,q,1,q k,r,2,q k,p,3,p m,q,1,q",
        "user,item,position,user_age k,q,1,31.5 k,r,2,31.5 k,p,3,31.5",
        "user,item,score,variant k,q,3,a k,r,2,a k,p,1,a m,p,1,b",
        "item,rank,shelf q,1,top r,2,top p,3,low",
        "item,score,shelf q,3,top r,2,low p,1,top",
    ],
)
def test_a_column_that_cannot_be_a_role_stops_nothing(text):
    assert evaluate(frame(text), {"k": ["p"]}, ["mrr"])["mrr"] == pytest.approx(1 / 3)


def test_a_table_without_a_key_is_offered_every_key():
    neighbours = frame("item_id,similar_item_id,rank p,q,1 p,r,2 q,p,1 q,r,2")
    with pytest.raises(InputError) as refusal:
        read(neighbours)
    as_neighbours, *others = advised_settings(refusal.value)
    assert read(neighbours, **as_neighbours)[0] == ("p", "q", 1)
    assert [list(settings.get("columns", settings)) for settings in others] == [
        ["seed"],
        ["user"],
        ["request"],
        ["where"],
    ]
    with pytest.raises(InputError, match="seed = "):
        read(neighbours.drop("rank"), "relevance")


@pytest.mark.parametrize("layout", ["end to end", "shuffled", "only the last user"])
def test_two_models_are_noticed_wherever_their_rows_are(layout):
    users = HEAD_ROWS
    first = pl.DataFrame(
        {"user": np.arange(users).repeat(3), "item": [1, 2, 3] * users, "score": [3.0, 2, 1] * users}
    )
    second = first.tail(3) if layout == "only the last user" else first
    both = pl.concat([first.with_columns(alpha=0.1), second.with_columns(alpha=0.5)])
    with pytest.raises(InputError, match="'alpha' cuts the rows"):
        read(both.sample(fraction=1, shuffle=layout == "shuffled", seed=0))


def test_a_feature_that_tells_a_rare_tie_or_repeat_apart_stops_nothing():
    rows = pl.DataFrame(
        {"user": np.arange(5).repeat(6), "shelf": list("ababab") * 5, "place": [1, 2, 3, 4, 5, 6] * 5}
    )
    once_twice = rows["place"].clone().scatter(1, 1)
    assert len(read(rows.select("user", "shelf", item="place", rank=once_twice))) == 30
    assert (
        len(
            read(
                rows.select("user", "shelf", item=once_twice, score="place", label=pl.col("place") // 4),
                "scored",
            )
        )
        == 30
    )


def test_two_models_with_ties_are_noticed_when_their_rows_alternate():
    with pytest.raises(InputError, match="'run' cuts the rows"):
        read(frame("user,item,rank,run k,p,1,a k,s,1,b k,q,1,a k,t,2,b k,r,3,a k,u,2,b"))


@pytest.mark.parametrize(
    ("column", "first", "second"),
    [("model", "a", "b"), ("name", "a", "b"), ("label", "a", "b"), ("alpha", 0.1, 0.5), ("group", 1, 2)],
)
def test_two_models_without_a_common_item_are_noticed_in_the_order_of_their_scores(column, first, second):
    rows = pl.DataFrame(
        {
            "user": list("kkkkmmmm"),
            "item": list("qxpypzrx"),
            "score": [4, 3, 2, 1] * 2,
            column: [first, second] * 4,
        }
    )
    with pytest.raises(InputError, match=f"'{column}' cuts the rows") as refusal:
        read(rows)
    assert ('request = "alpha"') not in str(refusal.value)  # a fraction is no id
    [one_model] = [settings for settings in advised_settings(refusal.value) if "where" in settings]
    assert evaluate(Input(rows, **one_model), frame(TRUTH), ["mrr"])["mrr"] == 3 / 4


def test_two_models_that_name_one_item_each_are_noticed():
    rows = frame("user,item,score,model k,p,.9,a k,x,.8,b m,q,.7,a m,y,.9,b")
    with pytest.raises(InputError, match="'model' cuts the rows"):
        read(rows)


def test_two_models_of_the_same_labels_are_noticed_without_items():
    rows = frame("qid,label,score,run 1,1,4,a 1,0,3,b 1,0,2,a 1,1,1,b 2,1,4,a 2,0,3,b 2,0,2,a 2,1,1,b")
    with pytest.raises(InputError, match="'run' cuts the rows"):
        read(rows, "scored")


def test_dates_cut_scored_rows_only_where_each_has_the_same_labels():
    day = frame("user,item,label,score k,p,1,.8 k,q,0,.3 m,p,0,.6 m,q,1,.4")
    first = day.with_columns(date=pl.lit("2026-03-01"))
    second = day.with_columns(date=pl.lit("2026-03-02"))
    with pytest.raises(InputError, match="'date' cuts the rows"):
        read(pl.concat([first, second]), "scored")
    assert len(read(pl.concat([first, second.with_columns(pl.col("label") * 0)]), "scored")) == 8


@pytest.mark.parametrize("users", [20, HEAD_ROWS])
def test_rows_may_be_sorted_by_a_feature_of_their_items(users):
    draw = np.random.default_rng(0)
    items = np.concatenate([draw.permutation(30)[:10] for _ in range(users)])
    rows = pl.DataFrame(
        {
            "user": np.arange(users).repeat(10),
            "item": items,
            "score": -np.arange(10 * users),
            "shelf": items % 3,
        }
    )
    truth = rows.select("user", "item").gather_every(10, offset=3)
    assert evaluate(rows.sort("shelf", "user"), truth, ["mrr"])["mrr"] == 1 / 4


def test_one_list_for_all_users_may_have_a_feature_but_no_second_model():
    rows = pl.DataFrame(
        {"user": list("kkkkmmmm"), "item": list("pqrs") * 2, "score": [4, 3, 2, 1] * 2, "tag": list("ab") * 4}
    )
    assert len(read(rows)) == 8
    with pytest.raises(InputError, match="'tag' cuts the rows"):
        read(rows.sort("tag"))


def test_a_named_request_does_not_hide_a_second_model():
    rows = frame("search,item,rank,run 1,p,1,a 1,q,2,a 1,q,1,b 1,p,2,b")
    with pytest.raises(InputError, match="'run' cuts the rows"):
        read(rows, columns={"request": "search"})


def test_second_lists_in_cells_are_offered_their_key():
    with pytest.raises(InputError, match='request = "turn"'):
        read(frame("user,turn,items k,1,p|q k,2,q|r"))


def test_an_unused_field_of_a_struct_may_be_the_score_or_the_grade():
    cell = [{"item": "p", "logit": -1.5, "bought": 0}, {"item": "q", "logit": 0.5, "bought": 1}]
    structs = pl.DataFrame({"user": ["k"], "items": [cell]})
    with pytest.raises(InputError, match="'logit' may be the score"):
        read(structs)
    assert read(structs, columns={"score": "logit"}) == [("k", "p", -1.5), ("k", "q", 0.5)]
    with pytest.raises(InputError, match="'bought' holds 0 and 1"):
        read(structs, "relevance")


def test_an_unnamed_first_column_is_an_index_in_any_order(tmp_path):
    (tmp_path / "truth.csv").write_text(",user,item\n1,k,p\n0,m,q\n")
    assert read(tmp_path / "truth.csv", "relevance") == [("k", "p"), ("m", "q")]
    assert read(pl.read_csv(tmp_path / "truth.csv"), "relevance") == [("k", "p"), ("m", "q")]
