"""A sheet gives what the same table gives as a clean CSV."""

import datetime as dt
import json
from pathlib import Path

import pytest

from eval_core import Input, evaluate
from eval_core.errors import InputError
from eval_core.readers.sources import zips
from tests.readers.workbooks import Error, Percent, write_workbook
from tests.support.project import nightrank
from tests.support.reading import ask, load, read, write

HEADER = ["user", "item", "score"]
ROWS = [[1, 7, 0.1 + 0.2], [1, "007", Percent(0.25)], [12.0, "85123A", 1e-12], [12, 4006381333931, -3]]
CLEAN = "user,item,score\n1,7,0.30000000000000004\n1,007,0.25\n12,85123A,1e-12\n12,4006381333931,-3\n"
LOG = [
    ["user", "item", "time"],
    [1, "007", dt.datetime(2026, 3, 1, 14, 5, 9)],
    [1, 7, dt.datetime(2026, 3, 2)],
    [2, "85123A", dt.datetime(2026, 3, 13, 0, 0, 1)],
]
EVENTS = [(str(user), str(item), time) for user, item, time in LOG[1:]]
SAMPLES = Path(__file__).with_name("samples")  # LOG, as xlwt and pandas save it


@pytest.fixture
def book(tmp_path):
    return tmp_path / "book.xlsx"


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, *ROWS],
        [["[Draft] Lists; March, week 1"], [], HEADER, *ROWS[:2], [], *ROWS[2:], [], [None, " "]],
        [[], [], *([None, None, *row] for row in [HEADER, *ROWS])],
        [[*HEADER, "note"], *([*row, 'a "b",\r\nc\\'] for row in ROWS)],
    ],
    ids=["plain", "title and empty rows", "from C3", "notes"],
)
def test_a_sheet_is_read_as_its_csv(book, rows):
    write_workbook(book, Notes=[], Lists=rows)
    assert read(book) == read(write(book.with_name("clean.csv"), CLEAN))


def test_text_far_below_the_numbers_is_kept(book):
    rows = [[1, item] for item in range(1500)]
    write_workbook(book, Truth=[["user", "item"], *rows, [1, "007"], [1, "85123A"]])
    assert read(book, "relevance")[-3:] == [(1, "1499"), (1, "007"), (1, "85123A")]


def test_flags_are_grades(book):
    write_workbook(book, Truth=[["user", "item", "grade"], [1, "a", True], [1, "b", False]])
    assert read(book, "relevance") == [(1, "a", 1), (1, "b", 0)]


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_number_keeps_its_value_beside_text_with_a_decimal_comma(book, decimal):
    write_workbook(book, Lists=[HEADER, [1, "a", "3,5"], [1, "b", 1.234], [1, "c", 1.234e-7]])
    assert [score for *_, score in read(book, decimal=decimal)] == [3.5, 1.234, 1.234e-7]


def test_a_merged_cell_stands_in_each_of_its_rows(book):
    rows = [[None, "Lists"], [None, *HEADER], [None, 1, "a", 2], [None, None, "b", 1], [None, 2, "a", 1]]
    write_workbook(book, merged=["B1:D1", "B3:B4", "A1:A9", "H1:H9"], Lists=rows)
    assert read(book) == [(1, "a", 2), (1, "b", 1), (2, "a", 1)]


@pytest.mark.parametrize("error", ["#N/A", "#REF!"])
def test_an_error_is_no_id_and_is_counted(book, error):
    write_workbook(book, Truth=[["user", "item"], [1, "a"], [Error(error), "b"]])
    as_csv = write(book.with_name("truth.csv"), f"user,item\n1,a\n{error},b\n")
    result = evaluate({1: ["a"]}, book, ["ndcg@10"])
    assert result["ndcg@10"] == 1
    assert result.counts["rows_without_id"] == 1
    assert result.counts == evaluate({1: ["a"]}, as_csv, ["ndcg@10"]).counts


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1, "b", Error("#DIV/0!")], "row 5: the score '#DIV/0!' is not a plain number"),
        ([1, 1234567890123450, 1], "row 5: .*rounded as by a spreadsheet"),
    ],
)
def test_a_refusal_names_the_row_of_the_sheet(book, row, message):
    write_workbook(book, Lists=[[], ["Two\nlines"], HEADER, [1, "a", 2], row])
    with pytest.raises(InputError, match=message):
        read(book)


def test_one_of_several_sheets_must_be_named(book):
    write_workbook(
        book, Truth=[["user", "item"], [1, "b"]], Empty=[], Lists=[HEADER, [1, "a", 2], [1, "b", 1]]
    )
    with pytest.raises(InputError, match=r'2 sheets hold data\. Set sheet = "Truth" or sheet = "Lists",'):
        read(book)
    with pytest.raises(InputError, match=r"no sheet 'list'\. Did you mean 'Lists'"):
        read(book, sheet="list")
    with pytest.raises(InputError, match="is empty"):
        read(book, sheet="Empty")
    assert evaluate(Input(book, sheet="Lists"), Input(book, sheet="Truth"), ["mrr"])["mrr"] == 0.5

    lists = write(book.with_name("lists.csv"), "user,item,rank\n1,b,1\n")
    assert "book.xlsx:sheet=Truth" in nightrank("score", book, lists).stderr
    scored = nightrank("score", book, lists, "--read", "sheet=Truth", "-m", "mrr", "--json")
    assert json.loads(scored.stdout)[0]["value"] == 1


def test_a_log_keeps_its_times_and_its_malformed_rows(book):
    rows = [["Two\nlines"], *LOG, [3, "x", Error("#VALUE!")]]
    write_workbook(book, Log=rows, Notes=[["for the team"]])
    load(book.parent, book.name, sheet="Log", max_malformed=0.5)
    assert ask(book.parent, "select user_id, item_id, time from events order by time") == EVENTS
    assert ask(book.parent, "select line, text from malformed_rows") == [(6, "3,x,#VALUE!")]


def test_init_takes_a_sheet(book):
    write_workbook(book, Notes=[["for the team"]], Log=LOG)
    config = book.with_name("nightrank.toml")
    assert (
        'sheet = "Notes" or sheet = "Log", or for `init` give --sheet'
        in nightrank("init", book, "-c", config).stderr
    )
    assert nightrank("init", book, "--sheet", "Log", "-c", config).exit_code == 0
    assert 'sheet = "Log"' in config.read_text()


@pytest.mark.parametrize("name", ["log.xls", "log.ods"])
def test_other_spreadsheets(name):
    assert read(SAMPLES / name, "pairs") == [(user, str(item), time) for user, item, time in LOG[1:]]


def test_a_damaged_workbook_is_refused(book):
    whole = write_workbook(book, Lists=[HEADER, *ROWS]).read_bytes()
    with pytest.raises(InputError, match="cut short"):
        read(write(book, whole[:-100]))
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read(write(book, (SAMPLES / "log.xls").read_bytes()[:600]))


def test_a_large_workbook_is_refused(book, monkeypatch):
    monkeypatch.setattr(zips, "MAX_WORKBOOK_BYTES", 100)
    with pytest.raises(InputError, match="more than the limit"):
        read(write_workbook(book, Lists=[HEADER, *ROWS]))
