"""History, relevance and catalogue: every rule, against plain Python."""

import datetime as dt

import pytest

from tests.support import small_log
from tests.support.small_log import CUTOFF, DATE


def grades(folder, rule, rows, header="user,item,time,event,rating", more=""):
    """Each row is `item,day,event,rating` of one user, on a day of March 2024."""
    lines = [f"u,{item},2024-03-{day},{rest}" for item, day, rest in (row.split(",", 2) for row in rows)]
    folder.write("log.csv", [header, *lines])
    night = folder.configure(f'[log]\npath = "log.csv"\n{more}\n[relevance]\n{rule}').run(DATE)
    return (
        night.faults[0] if night.faults else dict(folder.sql("select item_id, grade from relevance").rows())
    )


@pytest.mark.parametrize(
    ("setting", "makes_seen"),
    [
        ('"exclude"', lambda time, event: True),
        ('"keep"', lambda time, event: False),
        (
            '{ events = ["Buy", "cart"], within = "30d" }',
            lambda time, event: event in ("buy", "cart") and time >= CUTOFF - dt.timedelta(days=30),
        ),
    ],
)
def test_each_form_of_seen(folder, setting, makes_seen):
    small_log.write(folder, f"[evaluation]\nseen = {setting}").run(DATE)
    split = small_log.Split(makes_seen)
    pairs = {(user, item, grade) for user, grades in split.relevant.items() for item, grade in grades.items()}
    assert set(folder.sql("select user_id, item_id, grade from relevance").rows()) == pairs
    found = folder.sql(
        "select user_id, value from user_metrics where model = 'mine' and candidates = 'full' and metric = 'ndcg@10'"
    )
    assert dict(found.rows()) == pytest.approx(split.values("ndcg@10"))
    counts = dict(
        folder.sql("select name, count from data_quality where model is null or model = 'mine'").rows()
    )
    assert counts["catalogue_items"] == len(split.catalogue)
    assert counts["users_cold"] == sum(not split.history[user] for user in split.relevant)
    assert counts["users_without_list"] == len(set(split.relevant) - set(small_log.lists()["user_id"]))
    assert counts["users_with_list_only"] == len(set(small_log.lists()["user_id"]) - set(split.relevant))


RATINGS = ["a,10,r,5", "a,11,r,2", "b,11,r,1", "b,11,r,4.5", "c,12,r,3", "c,13,r,", "d,13,r,"]
EVENTS = ["a,10,view,1", "a,11, BUY ,2", "a,12,view,4", "b,11,view,30", "c,12,refund,9"]


@pytest.mark.parametrize(
    ("rule", "rows", "expected"),
    [
        ("", RATINGS, {"a": 2, "b": 4.5, "c": 3}),
        ("min_rating = 3", [*RATINGS, "e,10,r,-2", "f,10,r,nan"], {"b": 4.5, "c": 3}),
        ("events = { View = 0.5, buy = 3 }", EVENTS, {"a": 3, "b": 0.5}),
        ("thresholds = [7, 9, 20]", EVENTS, {"a": 1, "b": 3, "c": 2}),
        ("events = { buy = 1 }\nthresholds = [1, 2, 3]", EVENTS, {"a": 2}),
        (
            "sql = \"count(*) filter (event = 'Buy') * 10 + count(*) filter (event in ('VIEW'))\"",
            EVENTS,
            {"a": 12, "b": 1},
        ),
    ],
)
def test_relevance_rule(folder, rule, rows, expected):
    assert grades(folder, rule, rows) == expected


def test_without_a_value_any_event_is_one_and_thresholds_count_events(folder):
    rows, header = ["a,10,x,9", "a,11,x,9", "b,11,x,9"], "user,item,time,event,unused"
    assert grades(folder, "", rows, header) == {"a": 1, "b": 1}
    assert grades(folder, "thresholds = [1, 2]", rows, header) == {"a": 2, "b": 1}


@pytest.mark.parametrize(
    ("rule", "rows", "cause"),
    [
        ("", EVENTS, "several kinds of event"),
        (
            "events = { view = 1, buys = 3 }",
            EVENTS,
            "'buys', which occurs nowhere in the log, while 'buy' does",
        ),
        ("events = { click = 1 }", EVENTS, "names no event of the log"),
        ("", ["a,10,r,-1"], "user 'u' and item 'a' a grade of -1"),
        ('sql = "sum(price)"', EVENTS, "[relevance] sql failed"),
        ('sql = "value"', EVENTS, "[relevance] sql failed"),
        ("min_rating = 9", RATINGS, "4 user-item pairs (100.0%) have grade 0"),
    ],
)
def test_a_rule_that_does_not_fit_the_log_is_refused(folder, rule, rows, cause):
    folder.write(
        "log.csv", ["user,item,time,event,rating", *(f"u,{row.replace(',', ',2024-03-', 1)}" for row in rows)]
    )
    result = folder.configure(f'[log]\npath = "log.csv"\n[relevance]\n{rule}').command(
        "check", "--date", DATE
    )
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not folder.warehouse.exists()


def test_a_catalogue_file_is_the_pool_and_items_outside_it_stay_in_the_ideal(folder):
    folder.write("log.csv", ["user,item,time", "v,a,2024-03-01", "u,a,2024-03-10", "u,gone,2024-03-10"])
    folder.write(f"items/{DATE}.csv", ["item_id", "a", "b", "c", "d"])
    folder.configure(
        '[log]\npath = "log.csv"\n[evaluation]\ncatalogue = "items/{date}.csv"\nmetrics = ["recall@2"]'
    ).run(DATE)
    assert dict(folder.sql("select model, value from headline").rows()) == {"popular": 1 / 2, "random": 1 / 4}


def test_windows_follow_the_zone_and_the_start_of_day_across_daylight_saving(folder):
    # In Berlin 04:00 is 03:00 UTC on the 30th, and 02:00 UTC on the 31st.
    times = {"before": "30T02:59:59", "first": "30T03:00:00", "last": "31T01:59:59", "after": "31T02:00:00"}
    folder.write(
        "log.csv", ["user,item,time", *(f"u,{item},2024-03-{time}Z" for item, time in times.items())]
    )
    folder.configure(
        'timezone = "Europe/Berlin"\nday_starts = "04:00"\n[log]\npath = "log.csv"\n[evaluation]\nwindow = "1d"'
    )
    folder.run("2024-03-30")
    assert set(folder.sql("from relevance")["item_id"]) == {"first", "last"}
