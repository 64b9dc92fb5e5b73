import json
import subprocess
import sys
from datetime import datetime

import duckdb
import pandas as pd
import polars as pl
import pytest

from eval_core.errors import InputError
from eval_core.readers.tables import table as tables
from eval_core.readers.tables.table import open_table
from tests.support.reading import read, write

LONG = pl.DataFrame({"user_id": [1, 1, 2], "item_id": ["b", "007", "c"], "rank": [1, 2, 1]})
SCORED = LONG.drop("rank").with_columns(score=pl.Series([2.0, 1.0, 1.0]))
LISTS = [["b", "007"], ["c"], []]
SHAPES = {
    "ids": {"items": LISTS},
    "Spark ALS": {
        "recommendations": [
            [{"movie": item, "rating": 1.0 + (item == "b")} for item in items] for items in LISTS
        ]
    },
    "parallel arrays": {"item_ids": LISTS, "scores": [[2.0, 1.0], [1.0], []]},
    "structs with ranks": {
        "recs": [[{"item": "b", "rank": 1}, {"item": "007", "rank": 2}], [{"item": "c", "rank": 1}], None]
    },
    "Kaggle": {"prediction": ["b 007", "c", None]},
    "printed by Python": {"items": [str(items) for items in LISTS]},
}


@pytest.mark.parametrize(
    "frame",
    [
        LONG,
        LONG.lazy(),
        LONG.to_arrow(),
        LONG.to_pandas(),
        LONG.to_pandas().astype({"item_id": "category", "user_id": float}),
        LONG.to_pandas().astype({"item_id": object, "rank": "Int64"}).set_index("user_id"),
        LONG.to_pandas().assign(junk=[object()] * 3),
        LONG.with_columns(pl.col("item_id").cast(pl.Categorical), score=pl.lit("junk")),
    ],
)
def test_frames(frame):
    assert read(frame) == LONG.rows()


def test_objects_that_mix_numbers_and_text():
    assert read(pd.DataFrame({"user": [1, 2], "item": [42, "a"]}), "pairs") == [(1, "42"), (2, "a")]


def test_floats_written_as_text_and_blank_ids():
    frame = pl.DataFrame({"user": ["42.0", "7.0"], "item": ["1.0", ""]})
    assert read(frame, "pairs") == [(42, 1)]
    assert read(frame.with_columns(item=pl.Series(["1.0", "1.1"])), "pairs") == [(42, "1.0"), (7, "1.1")]


@pytest.mark.parametrize("ids", [[1.0, 1.5], [1.0, 2.0**53], pl.Series([1, 2**24], dtype=pl.Float32)])
def test_floats_that_are_no_exact_ids(ids):
    with pytest.raises(InputError, match="pairs, row 2: the item id"):
        read(pl.DataFrame({"user": [1, 2], "item": ids}), "pairs")


@pytest.mark.parametrize("form", ["frame", "pandas", "parquet", "ndjson"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_row_per_user(tmp_path, shape, form):
    source = pl.DataFrame({"user_id": [1, 2, 3], **SHAPES[shape]})
    if form == "pandas":
        source = source.to_pandas()
    elif form != "frame":
        getattr(source, f"write_{form}")(tmp_path / "f")
        source = tmp_path / "f"
    with open_table(source, "lists") as table:
        assert table.rows.collect().rows() == (LONG if "rank" in table.roles else SCORED).rows()
        assert ("score" in table.roles) == (shape in ("Spark ALS", "parallel arrays"))
        assert table.counts == {"empty_lists": 1}
        assert table.place(2).endswith(" 2")


def test_personalize(tmp_path):
    lines = [
        {
            "input": {"userId": str(user)},
            "output": {"recommendedItems": items, "scores": [0.5] * len(items)},
            "error": None,
        }
        for user, items in enumerate(LISTS, 1)
    ]
    path = write(tmp_path / "batch.json.out", "\n".join(map(json.dumps, lines)))
    assert read(path) == SCORED.with_columns(score=0.5).rows()
    assert read(path, columns={"score": ""}) == LONG.rows()


def test_kaggle_submission(tmp_path):
    assert read(write(tmp_path / "f", "customer_id,prediction\n1,b 007\n2,c\n3,\n")) == LONG.rows()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"user": [1, 1], "items": [["a"], ["b"]]}, "row 2: user 1 has a second list"),
        ({"user": [1], "items": [["a", "b"]], "scores": [[1.0]]}, "differ in length"),
        ({"user": [1], "items": ["[('a', 0.5)]"]}, "nested data written as text"),
        ({"user": [1, 1], "item": [1, 2], "rank": [1, 1], "model": ["a", "b"]}, "where = \"model = 'a'\""),
    ],
)
def test_malformed_lists(columns, message):
    with pytest.raises(InputError, match=message):
        read(pl.DataFrame(columns))


def test_partitions_are_columns_and_dates_do_not_mix(tmp_path):
    for day in ("2026-03-01", "2026-03-02"):
        write(tmp_path / f"date={day}" / "_SUCCESS", "")
        LONG[:2].write_parquet(tmp_path / f"date={day}" / "part-0.parquet")
        LONG[2:].write_parquet(tmp_path / f"date={day}" / "part-1.parquet")
    with pytest.raises(InputError, match="where = \"date = '2026-03-01'\""):
        read(tmp_path)
    assert read(tmp_path, where="date = '2026-03-02'") == LONG.rows()
    with open_table(tmp_path / "date=2026-03-01", "lists") as table:
        assert table.place(2).endswith("part-1.parquet, row 1")


def test_files_named_for_several_dates(tmp_path):
    for day in ("2026-03-01", "2026-03-02"):
        LONG.write_parquet(tmp_path / f"{day}.parquet")
    with pytest.raises(InputError, match="several dates"):
        read(tmp_path / "*.parquet")


def test_where_on_a_frame():
    assert read(LONG, where="rank = 1") == [(1, "b", 1), (2, "c", 1)]


def test_a_duckdb_file_needs_a_query(tmp_path):
    with duckdb.connect(tmp_path / "own.db") as connection:
        connection.execute("create table recs as select 1 as user_id, '007' as item_id, 0.5 as score")
    assert read(tmp_path / "own.db", query="from recs;") == [(1, "007", 0.5)]
    with pytest.raises(InputError, match="needs a query"):
        read(tmp_path / "own.db")


def test_a_lenient_mapping_may_name_what_is_absent():
    mapping = {"user": "who", "grade": "stars"}
    assert read(LONG, columns=mapping, lenient=True) == LONG.rows()
    with pytest.raises(InputError, match="no column 'who'"):
        read(LONG, columns=mapping)


def test_trec_order_is_score_then_document_as_text_descending(tmp_path):
    run = "1 Q0 9 1 0.5 tag and junk\n# a comment\n1\tQ0\t10\t2\t0.5\ttag\n1  Q0 8 3 0.7 tag\n"
    assert read(write(tmp_path / "run", run)) == [(1, 9, 2), (1, 10, 3), (1, 8, 1)]
    assert read(write(tmp_path / "qrels", "1 0 a -1\n1 0 b 2\n"), "relevance") == [(1, "a", 0), (1, "b", 2)]


def test_trec_order_holds_behind_a_missing_document(tmp_path):
    run = "1 Q0 NULL 1 9 tag\n1 Q0 a 2 5 tag\n1 Q0 b 3 5 tag\n1 Q0 NULL 4 0 tag\n1 Q0 c 5 -1 tag\n"
    assert read(write(tmp_path / "run", run)) == [(1, "a", 3), (1, "b", 2), (1, "c", 4)]


@pytest.mark.parametrize("options", [{}, {"separator": "\t"}, {"columns": {"user": 1, "item": 2}}])
def test_qrels_between_tabs(tmp_path, options):
    path = write(tmp_path / "qrels", "1\t0\tNew York\t2.0\n1\t0\tb\t0\n")
    assert read(path, "relevance", lenient=True, **options) == [(1, "New York", 2), (1, "b", 0)]


def test_ranks_in_a_second_column_are_not_rounds_of_qrels(tmp_path):
    path = write(tmp_path / "lists", "7\t1\ta\t9\n7\t2\tb\t5\n")
    assert read(path, lenient=True, columns={"user": 1, "rank": 2, "item": 3}) == [(7, "a", 1), (7, "b", 2)]


@pytest.mark.parametrize("scores", [[9, 9, 1], [9, 5, 5, 5, 1], [3, 3, 3], [9, 9, 9, 9, 1, 1]])
@pytest.mark.parametrize("method", ["average", "min"])
def test_ranks_that_are_averaged_over_a_tie_are_that_tie(scores, method):
    ranks = pd.Series(scores).rank(method=method, ascending=False)
    found = read(pd.DataFrame({"user": 1, "item": ranks.index, "rank": ranks}))
    assert [rank for *_, rank in found] == [1 + sum(other > score for other in scores) for score in scores]


@pytest.mark.parametrize("ranks", [[2.0, 2.0, 2.0, 5.0], [1.0, 5.0, 5.0, 5.0]])
def test_whole_ranks_with_a_gap_are_no_averages(ranks):
    found = read(pl.DataFrame({"user": 1, "item": range(4), "rank": ranks}))
    assert [rank for *_, rank in found] == ranks


def test_attributes_and_impressions(tmp_path):
    assert read(pl.DataFrame({"age": [30], "user_id": [1]}), "attributes") == [(1, "30")]
    path = write(tmp_path / "f", "user,item,position,clicked,time\n1,a,2,true,1772359200\n")
    assert read(path, "impressions") == [(1, "a", 2, 1.0, datetime(2026, 3, 1, 10))]


def test_a_large_file_stays_on_disk_until_the_context_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_ROWS_IN_MEMORY", 2)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    LONG.write_csv(tmp_path / "f")
    with open_table(tmp_path / "f", "lists") as table:
        assert (table.frame, table.rows.collect().rows()) == (None, LONG.rows())
    assert [path.name for path in tmp_path.iterdir()] == ["f"]


def test_plain_parquet_needs_no_heavy_import(tmp_path):
    LONG.write_parquet(tmp_path / "f")
    script = (
        "import sys; from eval_core.readers.tables.table import open_table\n"
        "with open_table(sys.argv[1], 'lists'): print(sorted({'duckdb', 'fsspec'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "f"], text=True) == "[]\n"


def test_float_ids_are_tidied_wherever_they_first_appear(tmp_path):
    pl.DataFrame({"user_id": 1, "item_id": ["7"], "rank": 1}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"user_id": 1, "item_id": [8.0], "rank": 2}).write_parquet(tmp_path / "b.parquet")
    frame = pl.DataFrame({"user_id": 1, "item_id": ["7", "8.0"], "rank": [1, 2]})
    assert read(tmp_path) == read(frame) == [(1, 7, 1), (1, 8, 2)]
