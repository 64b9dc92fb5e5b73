import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from eval_core.errors import InputError
from eval_core.readers.inputs import Input, Inputs
from eval_core.readers.tables.items import item_rows
from tests.support.reading import write


def read(source, kind, **shared):
    with Inputs(shared).open(source, kind, "it") as table:
        return table.rows.collect().to_dict(as_series=False)


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("lists", "request_id,item_id,rank\nr,a,1", {"request": "r", "item": "a", "rank": 1}),
        ("relevance", "qid,item_id\nq,a", {"user": "q", "item": "a"}),
        ("relevance", "qid,user_id,item_id\nq,u,a", {"user": "u", "request": "q", "item": "a"}),
        ("relevance", "session_id,user_id,item_id\ns,u,a", {"user": "u", "item": "a"}),
        ("relevance", "seed_item_id,item_id\na,b", {"seed": "a", "item": "b"}),
        ("lists", "seed_item_id,item_id,score\na,b,2", {"seed": "a", "item": "b", "score": 2}),
        ("lists", "item_id,rank,title\na,1,Hat", {"item": "a", "rank": 1}),
        ("scored", "qid,label,score\nq,1,0.5", {"user": "q", "grade": 1, "score": 0.5}),
        ("scored", "qid,label,prediction\nq,1,0.5", {"user": "q", "grade": 1, "score": 0.5}),
        ("scored", "user,item,rating,est\nu,a,4,3.5", {"user": "u", "item": "a", "grade": 4, "score": 3.5}),
        ("items", "id,Name,colour\n7,Hat,red", {"item": 7, "title": "Hat", "colour": "red"}),
    ],
)
def test_shapes(tmp_path, kind, text, expected):
    assert read(write(tmp_path / "f", text), kind) == {role: [value] for role, value in expected.items()}


def test_an_attribute_may_have_the_name_of_a_role():
    items = {"user": [None], "rank": [0], "time": ["never"]}
    assert read(pl.DataFrame({"item_id": [1], **items}), "items") == {"item": [1], **items}
    assert read(pl.DataFrame({"user": 1, "item": [["a"]], "seed": -1}), "attributes") == {
        "user": [1],
        "seed": ["-1"],
    }


def test_items_keep_their_types():
    items = {"price": [1.5], "tags": [["a", "b"]]}
    assert read(pl.DataFrame({"item_id": [1], **items}), "items") == {"item": [1], **items}


@pytest.mark.parametrize(
    "text",
    ["who,item,score\nu,a,2\nv,a,1", "who,item,rank\nu,a,1\nv,b,1", "who,items\nu,a b\nv,c d"],
)
def test_an_unknown_user_column_does_not_make_one_list(tmp_path, text):
    with pytest.raises(InputError, match="no user column"):
        read(write(tmp_path / "f", text), "lists")


@pytest.mark.parametrize(
    ("kind", "source", "values"),
    [
        ("relevance", {0: {2: 3, 1: 1}, 5: {}}, {"grade": [3, 1]}),
        ("relevance", {0: [2, 1], 5: []}, {}),
        ("lists", {np.int64(0): np.array([2, 1])}, {"rank": [1, 2]}),
        ("lists", {0: {2: 0.1, 1: 0.7}}, {"score": [0.1, 0.7]}),
        ("pairs", {0: {2: 3, 1: 1}}, {}),
        ("pairs", {"user_id": [0, 0], "item_id": [2, 1]}, {}),
    ],
)
def test_dictionaries(kind, source, values):
    assert read(source, kind) == {"user": [0, 0], "item": [2, 1], **values}


@pytest.mark.parametrize("source", [{1: "abc"}, {1: {2, 3}}, {1: [2], 2: {3: 1.0}}])
def test_dictionaries_that_are_no_lists(source):
    with pytest.raises(InputError, match="user 1 has"):
        read(source, "lists")


def test_sparse_matrices():
    matrix = sparse.coo_array(([2.0, 1.0, 0.0], ([1, 1, 0], [3, 3, 2])))
    assert read(matrix, "relevance") == {"user": [1], "item": [3], "grade": [3.0]}
    assert read(matrix.tocsr(), "pairs") == {"user": [1], "item": [3]}


def test_several_sources_with_settings_of_their_own(tmp_path):
    second = Input(write(tmp_path / "b", "x;2\n"), columns={"item": 1, "user": 2})
    with Inputs({"user": "who"}).open(
        [pl.DataFrame({"who": [1], "item": [7]}), second], "pairs", "h"
    ) as table:
        assert table.rows.collect().rows() == [(1, "7"), (2, "x")]
        assert table.place(1).endswith("b, line 1")


def test_an_inputs_own_column_must_be_there():
    with pytest.raises(InputError, match="no column 'stars'"):
        read(Input(pl.DataFrame({"user": [1], "item": [1]}), columns={"grade": "stars"}), "relevance")


@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
@pytest.mark.parametrize("ids", [["4.00638E+12", "4006381333931"], ["96385074", "4,00638E+12"]])
def test_barcodes_that_a_spreadsheet_rounded(tmp_path, form, ids):
    source = pl.DataFrame({"user": [1, 2], "item": ids})
    if form != "frame":
        getattr(source, f"write_{form}")(tmp_path / "f")
        source = tmp_path / "f"
    with pytest.raises(InputError, match="rounded as by a spreadsheet"):
        read(source, "relevance")


@pytest.mark.parametrize(("kind", "line"), [("relevance", "7 Q0 d 1 2.5 bm25"), ("lists", "7 0 d 1")])
def test_swapped_trec_files(tmp_path, kind, line):
    with pytest.raises(InputError, match="order of the inputs"):
        read(write(tmp_path / "f", line), kind)


def test_a_first_row_is_not_dropped_on_a_guess(tmp_path):
    positions = {"user": 1, "item": 2}
    path = write(tmp_path / "f", "ann,hat\nbob,12\n")
    with pytest.raises(InputError, match="header or data"):
        read(Input(path, columns=positions), "pairs")
    assert read(Input(path, columns=positions, header=False), "pairs")["user"] == ["ann", "bob"]


def test_a_flag_in_a_pandas_frame_is_noticed():
    with pytest.raises(InputError, match="'bought' holds false and true"):
        read(pl.DataFrame({"user": 1, "item": [1, 2], "bought": [True, False]}).to_pandas(), "relevance")


def test_an_item_with_many_rows_gets_its_commonest_values(tmp_path):
    text = "item;name;price;shelf\n1;wet;2,5;01\n1;Hat;2,5;01\n1;Hat;0;01\n1;;;\n1;;;\n1;;;\n2;b;;\n2;a;;\n;x;1;02\n"
    with Inputs().open(write(tmp_path / "f", text), "items", "it") as table:
        with pytest.raises(InputError, match="the item '1' has several values of 'price'"):
            item_rows(table)
        assert item_rows(table, is_log=True).rows() == [(1, "Hat", 2.5, "01"), (2, "a", None, None)]
        assert item_rows(table, ["Shelf"]).columns == ["item", "title", "shelf"]
        with pytest.raises(InputError, match="Did you mean 'price'"):
            item_rows(table, ["prize"])


def test_one_column_with_a_separator_at_each_line_end(tmp_path):
    assert read(write(tmp_path / "f", "item_id,\nhat,\ncap,\n"), "catalogue") == {"item": ["hat", "cap"]}


@pytest.mark.parametrize(
    "truth",
    [
        {"user_id": [1, 1], "item_id": [1, 2], "bought": [0, 1]},
        {"user_id": [1, 1], "item_id": [1, 2], "clicked": [0, 0]},
        {"user_id": [1], "items": [[1, 2]], "bought": [[0, 1]]},
        {"user_id": [1, 2], "items": ["a b", "b c"], "labels": ["1 0", "1 0"]},
    ],
)
def test_rows_that_may_be_negatives_are_not_taken_as_relevant(truth):
    with pytest.raises(InputError, match="may be the grade"):
        read(truth, "relevance")


def test_a_dense_matrix_is_no_truth(tmp_path):
    with pytest.raises(InputError, match="a row for each user and item"):
        read(write(tmp_path / "f", "0 0 4 0 1 0 0\n2 0 0 5 0 0 3\n"), "relevance")


@pytest.mark.parametrize(("ids", "dtype"), [(["007", "a"], "string"), ([2**60 + 1, 7], "Int64")])
def test_a_catalogue_may_be_the_unique_values_of_a_pandas_column(ids, dtype):
    assert read(pd.Series([*ids, None], dtype=dtype).unique(), "catalogue") == {"item": ids}
