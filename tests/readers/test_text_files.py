import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_core.errors import InputError
from eval_core.readers.file_options import FileOptions
from eval_core.readers.parsing.dialect import detect_dialect
from eval_core.readers.sources.file import zstd
from eval_core.readers.tables.table import open_table
from tests.support.reading import read, write

CLEAN = "user_id,item_id,score\n1,007,0.5\n1,café,0.25\n2,C#,3\n"
ROWS = [(1, "007", 0.5), (1, "café", 0.25), (2, "C#", 3.0)]
BODY = CLEAN.partition("\n")[2]
FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "padding": CLEAN.replace(",", " , "),
    "other names": " USER_ID ,movieId,Prediction\n" + BODY,
    "RecBole": "user_id:token,item_id:token,score:float\n" + BODY,
    "title": "Lists for March, by user\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n1,c", "\n\n,,\n  \n1,c") + "\n\n",
    "header again": CLEAN.replace("\n2", "\nuser_id,item_id,score\n2"),
    "float ids": CLEAN.replace("\n1,", "\n1.0,").replace("\n2,", "\n2.0,"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16BE": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd": zstd.compress(CLEAN.encode()),
    "JSON Lines": "\n".join(f'{{"user": {u}, "item": "{i}", "score": {s}}}' for u, i, s in ROWS),
    "JSON array": "[" + ",\n".join(f'{{"user": {u}, "item": "{i}", "score": {s}}}' for u, i, s in ROWS) + "]",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(tmp_path, form):
    assert read(write(tmp_path / "it's [a] file", FORMS[form])) == ROWS


@pytest.mark.parametrize("header", ["", "a,b,c\n"])
def test_columns_by_position(tmp_path, header):
    assert read(write(tmp_path / "f", header + BODY), columns={"user": 1, "item": 2, "score": 3}) == ROWS


@pytest.mark.parametrize(
    ("line", "encoding"),
    [("007", "utf-8"), ("3.5", "utf-8"), ("+7", "utf-8"), ("NA\nu,x", "utf-8"), ("é", "cp1252")],
)
def test_an_odd_id_keeps_its_spelling_however_late_it_comes(tmp_path, line, encoding):
    text = "user,item\n" + "someone,7\n" * 120_000 + f"u,{line}\n"
    with open_table(write(tmp_path / "f", text.encode(encoding)), "pairs") as table:
        assert table.rows.collect()["item"][119_999:120_001].to_list() == ["7", line.split("\n")[0]]


@pytest.mark.parametrize("item", ["−1", "Ã©", "§§§", "商品"])
def test_valid_utf8_is_never_taken_for_anything_else(tmp_path, item):
    assert read(write(tmp_path / "f", f"user,item\nu,{item}\n"), "pairs") == [("u", item)]


def test_data_that_looks_like_a_header_hides_no_rows(tmp_path):
    path = write(tmp_path / "f", "1,2,view,home\n3,4,click,product\n")
    assert read(path, "pairs", columns={"user": 1, "item": 2}) == [(1, 2), (3, 4)]
    assert read(write(path, "a\nproduct\n"), "catalogue") == [("a",), ("product",)]


def test_an_empty_name_turns_a_role_off(tmp_path):
    assert read(write(tmp_path / "f", CLEAN), "relevance", columns={"grade": ""}) == [row[:2] for row in ROWS]


def test_quotes_as_spark_escapes_them(tmp_path):
    assert read(write(tmp_path / "f", 'user,item\nu,"a \\"b\\", c"\n'), "pairs") == [("u", 'a "b", c')]


def test_json_ids_that_look_like_something_else_stay(tmp_path):
    uuid = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
    text = f'{{"user": "{uuid}", "item": 7}}\n{{"user": "{uuid}", "item": "007"}}\n'
    assert read(write(tmp_path / "f", text), "pairs") == [(uuid, "7"), (uuid, "007")]


@pytest.mark.parametrize(
    "text", ["item_id\na\nb c\n", "a\n\nb c\n", '"itemId"\n"a"\n"b c"\n', "id,title\na,A\nb c,B\n"]
)
def test_catalogue(tmp_path, text):
    assert read(write(tmp_path / "f", text), "catalogue") == [("a",), ("b c",)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "3,a,1,extra\n", "line 5: the row has more than 3 fields"),
        (CLEAN + '3,"two\nlines",1\n\n3,a\n', "line 8: the row has fewer than 3 fields"),
        (CLEAN + '3,"two\nlines",1\n\n3,a,high\n', "line 8: the score 'high' is not"),
        (CLEAN + '3,"open,1\n4,b,1\n', "line 5: a quote is not closed"),
        ('user,item,score\n1,a,"1,234"\n', "line 2.*Set decimal"),
        ('{"user": 1, "item": 2, "rank": 1}\n\n{"user": 1, "it\n', "line 3: the line is not a JSON object"),
        (BODY, "no header names the item column"),
        ("user,item\n1,a\n", "no rank or score"),
        ("user,thing,rank\n1,a,1\n", "no item column was found among user, thing, rank"),
        ("user,movieId,product_id,rank\n1,a,b,1\n", "both 'movieId' and 'product_id'"),
        ("", "empty"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (zstd.compress(CLEAN.encode())[:-4], "cut short"),
        (b"PAR1 and no more", "cut short"),
        (b"PK\x03\x04", "cut short"),
        ("x" * 3_000_000, "line 1: the line is longer than the limit"),
        (CLEAN + "1,a,1\n" * 20_000 + "x" * 3_000_000 + ",a,1\n", "longer than the limit"),
        ('{"user": ' + "[" * 100_000, "nested deeper than the limit"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_place_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "f", content))


def test_place_counts_titles_and_empty_rows(tmp_path):
    with open_table(write(tmp_path / "f.csv", "Title\n" + FORMS["empty rows"]), "lists") as table:
        assert table.place(1).endswith("f.csv, line 7")


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("n > 9", ["007", "C1"]),
        ("n > m", ["007", "C1"]),
        ("n * 2 between 1 and 19", ["7"]),
        ("item = '007'", ["007"]),
        ("item <> 7", ["C1"]),
        ("n = 10", ["007"]),
        ("ITEM not like 'C%'", ["7", "007"]),
    ],
)
def test_where_treats_text_as_its_comparison_needs(tmp_path, where, items):
    path = write(tmp_path / "f", "user,item,n,m\nu,7,9,10\nu,007,10,9\nu,C1,10.4,2\n")
    assert [str(item) for _, item in read(path, "pairs", where=where)] == items


@pytest.mark.parametrize(
    "options", [{"where": "nope > 1"}, {"where": "1); select (1"}, {"query": "drop table source"}]
)
def test_bad_sql_is_refused(tmp_path, options):
    with pytest.raises(InputError, match=next(iter(options))):
        read(write(tmp_path / "f", CLEAN), **options)


@given(
    separator=st.sampled_from(",;\t|"),
    rows=st.lists(st.tuples(st.text('ab,;|\t" ', max_size=6), st.integers(0, 99)), min_size=1, max_size=8),
    title=st.sampled_from(["", "Export\n", "Export, by user; March\n\n"]),
)
def test_the_dialect_of_whatever_the_csv_module_writes(separator, rows, title):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows([("user", "item"), *rows])
    dialect = detect_dialect((title + text.getvalue()).splitlines(keepends=True), FileOptions())
    assert (dialect.separator, dialect.columns) == (separator, ["user", "item"])
    assert dialect.skip == title.count("\n") + 1
