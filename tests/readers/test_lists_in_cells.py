import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eval_core.errors import InputError
from tests.support.reading import read, write


def items(cells, **options):
    frame = pl.DataFrame({"user": range(len(cells)), "items": cells})
    return [item for _, item, _ in read(frame, **options)]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Sun Hat|Rain Coat", ["Sun Hat", "Rain Coat"]),
        ("Sun Hat, Rain Coat", ["Sun Hat", "Rain Coat"]),
        ("[Sun Hat, Rain Coat]", ["Sun Hat", "Rain Coat"]),
        (str(np.array(["Hat, red", "Coat"])), ["Hat, red", "Coat"]),
        (str(np.arange(40)), list(range(40))),
        (str(list(np.array([7, 8]))), [7, 8]),
        (str(list(np.array(["a (b)", "c"]))), ["a (b)", "c"]),
        (str(["Wait ... what", "c"]), ["Wait ... what", "c"]),
        ("tensor([7, 8], device='cuda:0')", [7, 8]),
        ("[tensor(7), tensor(8)]", [7, 8]),
        ("tf.Tensor([7 8], shape=(2,), dtype=int32)", [7, 8]),
        (repr(np.arange(40, dtype=np.int16)), list(range(40))),
        (str((7, 8)), [7, 8]),
        (str([7.0, 8.0, float("nan")]), [7, 8]),
        (str(np.array([7.0, 8.0])), [7, 8]),
        (str([b"7", b"8", None]), [7, 8]),
        (str(["It's", 'a "b\'s"', "é".encode()]), ["It's", 'a "b\'s"', "é"]),
        (json.dumps(["é", "[a]"]), ["é", "[a]"]),
        ("Singin'|Up (2009)|Hat [red]", ["Singin'", "Up (2009)", "Hat [red]"]),
        ("7|8|", [7, 8]),
    ],
)
def test_a_list_as_text(cell, expected):
    assert items([cell]) == expected


@settings(max_examples=15)
@given(st.lists(st.from_regex(r"[a-z][a-z,;| ]{0,4}[a-z]", fullmatch=True), min_size=1, max_size=4))
def test_printed_lists_read_back(titles):
    for text in (str(titles), json.dumps(titles), str(np.array(titles))):
        assert items([text]) == titles


def test_the_separator_comes_from_every_cell():
    assert items(["a"] * 2_000 + ["b|c"])[-2:] == ["b", "c"]
    assert items(["a/b c"], list_separator="/") == ["a", "b c"]


@pytest.mark.parametrize("cell", [str(np.arange(2_000)), repr(np.arange(2_000))[6:].partition("]")[0] + "]"])
def test_a_list_that_was_cut_short(cell):
    with pytest.raises(InputError, match="cut short"):
        items([cell])


@pytest.mark.parametrize(
    "cell", ["[7, 8", "7, 8]", "[7, 8] [9]", "tensor([7, 8]", "tensor([[7, 8]])", "[New] Hat|Cap"]
)
def test_a_list_is_never_cut_at_its_ends(cell):
    with pytest.raises(InputError, match=r"row 1: .*(brackets|nested)"):
        items([cell])


def test_a_declared_separator_leaves_brackets_in_ids():
    assert items(["[New] Hat|Cap [red]"], list_separator="|") == ["[New] Hat", "Cap [red]"]


def test_lists_are_known_by_their_brackets_under_any_name():
    assert read(pl.DataFrame({"user": 1, "item_id": ["[7, 8]"]}), "relevance") == [(1, 7), (1, 8)]


def test_scores_among_a_lists_structs():
    frame = pl.DataFrame(
        {"user": [1], "recs": [[{"item": "a", "rating": 1.0}, {"item": "b", "rating": 2.0}]]}
    )
    with pytest.raises(InputError, match="not sorted by 'rating'"):
        read(frame)
    assert read(frame, columns={"score": "rating"}) == [(1, "a", 1.0), (1, "b", 2.0)]
    assert read(frame, columns={"score": ""}) == [(1, "a", 1), (1, "b", 2)]


def test_personalized_ranking_is_read_in_its_output_order(tmp_path):
    line = {"input": {"userId": "1", "itemList": ["a", "b"]}, "output": {"recommendedItems": ["b", "a"]}}
    assert read(write(tmp_path / "f", json.dumps(line))) == [(1, "b", 1), (1, "a", 2)]


def test_one_stray_mark_does_not_merge_the_other_lists():
    with pytest.raises(InputError, match='list_separator = " "'):
        items(["a b", "c d,e"])
    assert items(["a\N{NO-BREAK SPACE}b", "c d,e"], list_separator=" ") == ["a", "b", "c", "d,e"]
