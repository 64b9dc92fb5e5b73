import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_core.stats.mix import split_change, with_remainders

dates = st.dictionaries(
    st.sampled_from("abcd"), st.tuples(st.integers(1, 1_000), st.floats(0, 1)), min_size=1
)


def split(*both):
    rows = ([(name, users, value) for name, (users, value) in date.items()] for date in both)
    return split_change(*(pl.DataFrame(date, ["segment", "users", "value"], orient="row") for date in rows))


def mean(date):
    return sum(users * value for users, value in date.values()) / sum(users for users, _ in date.values())


@given(dates, dates)
def test_the_parts_sum_to_the_change_and_flip_with_the_dates(before, after):
    forward = split(before, after)
    back = split(after, before)
    assert forward["mix"].sum() + forward["within"].sum() == pytest.approx(mean(after) - mean(before))
    for part in ("mix", "within"):
        assert forward[part].to_list() == pytest.approx((-back[part]).to_list())


def test_a_new_segment_is_all_mix():
    parts = split({"warm": (50, 0.4), "cold": (0, None)}, {"warm": (50, 0.4), "cold": (50, 0.1)})
    assert (parts["mix"].sum(), parts["within"].sum()) == pytest.approx((-0.15, 0))


@given(dates, st.sets(st.sampled_from("abcd")), st.sampled_from(["a", "(other)"]))
def test_the_remainder_holds_the_users_of_withheld_segments(date, withheld, name_of_a):
    date = {**date, "e": (7, 0.5)}
    users = sum(users for users, _ in date.values())
    published = [
        ("plan", f"plan={name_of_a if name == 'a' else name}", *date[name]) for name in date.keys() - withheld
    ]
    rows = [("all", "all", users, mean(date)), *published]
    frame = pl.DataFrame(rows, ["dimension", "segment", "users", "value"], orient="row")
    whole = with_remainders(frame.with_columns(previous_date=None), ["previous_date"])
    assert whole["segment"].is_unique().all()
    assert whole["users"].sum() == users
    assert whole["users"].dot(whole["value"]) / users == pytest.approx(mean(date))
