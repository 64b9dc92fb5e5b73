import tomllib

import pytest

from eval_core.errors import InputError
from eval_core.pipeline.init import draft_configuration
from tests.support.reading import load, write


def drafted(log, folder):
    return tomllib.loads(draft_configuration(str(log), folder))


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("movietweetings/ratings.dat.gz", {"events": 100_000}),
        ("online-retail/onlineretail.csv.gz", {"rows_read": 541_909, "rows_filtered": 10_624}),
        ("otto-sample/train.jsonl", {"events": 862}),
    ],
)
def test_the_draft_loads_public_data(public_data, tmp_path, log, expected):
    report, _ = load(tmp_path, **drafted(public_data / log, tmp_path)["log"])
    assert expected.items() <= report.counts.items()
    assert ("value" in report.columns) == log.startswith("movie")


def test_grades_are_guessed_and_unknown_events_get_none(tmp_path):
    events = ["View", "add_to_cart", "orders", "refund", 'a"\\b']
    log = write(
        tmp_path / "log.csv", "user|item|date|event\n" + "".join(f"u|a|2026-03-01|{e}\n" for e in events)
    )
    draft = drafted(log, tmp_path)
    assert draft["log"]["path"] == "log.csv"
    assert draft["relevance"]["events"] == {"view": 1, "add_to_cart": 2, "orders": 3, "refund": 0, 'a"\\b': 0}


def test_ambiguous_dates_are_left_to_the_user(tmp_path):
    text = draft_configuration(str(write(tmp_path / "log", "user,item,date\nu,a,01/02/2026\n")), tmp_path)
    assert '# time_format = "%d/%m/%Y"\n# time_format = "%m/%d/%Y"' in text


def test_a_log_without_times_is_refused(tmp_path):
    with pytest.raises(InputError, match="no time column"):
        drafted(write(tmp_path / "log", "user,item\nu,a\n"), tmp_path)
