import numpy as np
import polars as pl
import pytest

from eval_core.stats.leaks import find_leak, leak_table


def hits(chance, users=2_000, seed=0):
    """Three pairs a user, on random days. `chance(day, idle)` is that of a hit."""
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), 3)
    day = rng.integers(7, size=len(user))
    idle = rng.exponential(5, users)[user]
    hit = rng.random(len(user)) < chance(day, idle) * rng.uniform(0.5, 1.5, users)[user]
    rows = pl.DataFrame({"user_id": user, "day": day, "idle": idle, "hits": hit * 1.0})
    return rows.group_by("user_id", "day", "idle").agg(
        pl.col("hits").sum(), pairs=pl.len(), expected=0.05 * pl.len(), outcome=pl.lit(None, pl.String)
    )


@pytest.mark.parametrize(("early", "words"), [(0.6, "times as often"), (0.0, "only 0% as often")])
@pytest.mark.parametrize("days", [1, 2, 4])
def test_a_leak_is_found_with_its_length(days, early, words):
    leak = find_leak(hits(lambda day, _: np.where(day < days, early, 0.2)))
    assert (leak.suspected, leak.boundary) == (True, days)
    assert words.split()[0] in leak.describe("als")
    assert sum(day.pairs for day in leak.days) == 6_000


def test_z_matches_a_regression_with_errors_clustered_by_user():
    rows = hits(lambda day, _: np.where(day < 2, 0.3, 0.2))
    leak = find_leak(rows)
    x = np.column_stack([np.ones(len(rows)), rows["day"] < leak.boundary])
    weight = rows["pairs"].to_numpy()
    y = ((rows["hits"] - rows["expected"]) / rows["pairs"]).to_numpy()
    bread = np.linalg.inv(x.T @ (x * weight[:, None]))
    slopes = bread @ x.T @ (weight * y)
    scores = np.zeros((2_000, 2))
    np.add.at(scores, rows["user_id"].to_numpy(), x * (weight * (y - x @ slopes))[:, None])
    assert leak.z == pytest.approx(slopes[1] / np.sqrt((bread @ scores.T @ scores @ bread)[1, 1]))


def test_an_honest_model_is_rarely_suspected():
    assert sum(find_leak(hits(lambda *_: 0.2, 200, seed)).suspected for seed in range(100)) <= 2


@pytest.mark.parametrize(
    "chance",
    [lambda day, idle: np.where((day == 0) & (idle < 1), 0.9, 0.1), lambda day, _: 0.2 - 0.005 * day],
    ids=["sessions that cross the cutoff", "a model that ages"],
)
def test_many_users_do_not_make_an_honest_step_a_leak(chance):
    leak = find_leak(hits(chance, users=50_000))
    assert leak.z > 5
    assert not leak.suspected


def test_too_few_pairs_give_a_row_without_figures():
    table = leak_table(hits(lambda *_: 0.2, users=15).with_columns(model=pl.lit("als")))
    assert table.select("model", "suspected", "z", "message").rows() == [("als", False, None, None)]


def fading(seed, early_lift=8):
    """Each day, half as many of the relevant items are in anyone's list. Those are hit as often as ever."""
    rng = np.random.default_rng(seed)
    day = rng.integers(7, size=5_000)
    expected = 0.02 * (rng.random(5_000) < 0.4 * 0.5**day)
    hit = rng.random(5_000) < np.where(day < 1, early_lift, 8) * expected
    columns = {"user_id": range(5_000), "day": day, "idle": rng.exponential(5, 5_000), "expected": expected}
    return pl.DataFrame(columns).with_columns(hits=hit * 1.0, pairs=1)


def test_fading_items_are_no_leak_and_hide_none():
    assert sum(find_leak(fading(seed)).suspected for seed in range(100)) <= 1
    assert all(find_leak(fading(seed, early_lift=45)).suspected for seed in range(20))


def test_a_leak_is_found_where_no_two_lists_share_an_item():
    rows = hits(lambda day, _: np.where(day < 1, 0.6, 0.02), users=200).with_columns(expected=0.0)
    assert find_leak(rows).suspected


def test_a_recipes_step_is_described_and_not_suspected():
    rows = hits(lambda day, _: np.where(day < 2, 0.6, 0.2))
    both = pl.concat(rows.with_columns(model=pl.lit(name)) for name in ("file", "recipe"))
    table = leak_table(both, recipes=["recipe"])
    assert table["suspected"].to_list() == [True, False]
    assert "only the history" in table["message"][1]
