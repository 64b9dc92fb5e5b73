"""A marker such as NULL or -1 is no id: its row is dropped and counted, unless a setting says otherwise."""

import polars as pl
import pytest

from eval_core import Input, Split, TopK, evaluate
from eval_core.readers.file_options import FileOptions
from eval_core.readers.tables.table import open_table
from tests.support.reading import write


def rows_and_counts(source, kind, **options):
    with open_table(source, kind, FileOptions(**options)) as table:
        return table.collect().rows(), dict(table.counts)


@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
@pytest.mark.parametrize("marker", ["\\N", "NULL", "(not set)", "", None, "-1"])
def test_a_row_with_a_marker_is_dropped_and_counted(tmp_path, form, marker):
    source = pl.DataFrame({"user": ["k", marker, "m"], "item": ["p", "p", marker]})
    if form != "frame":
        getattr(source, f"write_{form}")(tmp_path / "truth")
        source = tmp_path / "truth"
    assert rows_and_counts(source, "relevance") == ([("k", "p")], {"rows_without_id": 2})


def test_minus_one_is_an_id_among_negative_ids_or_by_a_setting(tmp_path):
    pl.DataFrame({"user": 1, "item": [-1, 0]}).write_parquet(tmp_path / "pairs")
    assert rows_and_counts(tmp_path / "pairs", "pairs") == ([(1, 0)], {"rows_without_id": 1})
    assert rows_and_counts(tmp_path / "pairs", "pairs", missing_ids=[]) == ([(1, -1), (1, 0)], {})
    assert rows_and_counts(tmp_path / "pairs", "pairs", missing_ids=[0])[0] == [(1, -1)]
    assert rows_and_counts({1: [-1, -2]}, "pairs") == ([(1, -1), (1, -2)], {})


def test_padding_on_both_sides_is_no_hit():
    truth = pl.DataFrame({"user": [1, 2], "items": [[5, -1], [6, 7]]})
    lists = pl.DataFrame({"user": [1, 2], "items": [[7, -1], [5, -1]]})
    assert evaluate(lists, truth, ["hit_rate@2"])["hit_rate@2"] == 0
    as_ids = Input(truth, missing_ids=[])
    assert evaluate(Input(lists, missing_ids=[]), as_ids, ["hit_rate@2"])["hit_rate@2"] == 0.5
    matrix = TopK([1, 2], lists["items"].to_list(), padding=None, missing_ids=[])
    assert evaluate(matrix, as_ids, ["hit_rate@2"])["hit_rate@2"] == 0.5


@pytest.mark.parametrize(("marker", "item"), [("NA", "A1"), (-1, 5)])
def test_a_dropped_marker_moves_no_item_up(marker, item):
    lists = pl.DataFrame({"user": 1, "item": [marker, item], "score": [-1.0, -2.0]})
    assert evaluate(lists, {1: [item]}, ["mrr"])["mrr"] == 1 / 2
    assert evaluate(Input(lists, missing_ids=[]), {1: [item]}, ["mrr"])["mrr"] == 1 / 2
    padded_with_zeros = lists.with_columns(score=pl.Series([0.0, -2.0]))
    assert evaluate(padded_with_zeros, {1: [item]}, ["mrr"])["mrr"] == 1


def test_lists_of_unknown_users_may_repeat(tmp_path):
    path = write(tmp_path / "lists", "user,items\nk,p q\n\\N,p\n\\N,q\n")
    assert rows_and_counts(path, "lists") == (
        [("k", "p", 1), ("k", "q", 2)],
        {"empty_lists": 0, "list_rows_without_id": 2},
    )


def test_a_request_column_that_is_empty_throughout_is_no_key():
    truth = pl.DataFrame({"user_id": ["k"], "request_id": pl.Series([None], dtype=pl.String), "item_id": "p"})
    assert rows_and_counts(truth, "relevance") == ([("k", "p")], {})


def test_a_result_counts_what_was_dropped_on_each_side():
    split = Split({"k": ["p", "\\N"], "NULL": ["p"]})
    forms = [{"k": ["p", None]}, TopK(["k"], [["p", None]]), lambda requests: [["p", None]]]
    for result in (split.evaluate(form, ["recall@2"]) for form in forms):
        assert result["recall@2"] == 1
        assert (result.counts["rows_without_id"], result.counts["list_rows_without_id"]) == (2, 1)
