import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from eval_core.common.ids import UNKNOWN
from eval_core.ranking.placements import Top
from eval_core.stats.exposure import RewardTotals
from eval_core.stats.reweighting import PositionCurve, Shown, Slots, user_sums

USERS = 400
ITEMS = 6
CURVE = [1, 0.6, 0.3]
ATTENTION = PositionCurve(k=2, curve=CURVE)

rng = np.random.default_rng(0)
# Per user, requests that each show three items at random: (item, position, reward).
REQUESTS = [
    [
        [
            (item, slot + 1, 2.0 * (rng.random() < keenness))
            for slot, item in enumerate(rng.permutation(ITEMS)[:3])
        ]
        for _ in range(rng.integers(0, 9))
    ]
    for keenness in rng.random(USERS)
]
LISTS = {
    "a": [rng.permutation(ITEMS)[:2].tolist() for _ in range(USERS)],
    "b": [rng.permutation(ITEMS)[: 2 * (user % 5 > 0)].tolist() for user in range(USERS)],  # some have none
}


def totals(users=slice(None), lists=LISTS, attention=ATTENTION):
    requests = REQUESTS[users]
    rows = [(user, *row) for user, of_user in enumerate(requests) for request in of_user for row in request]
    columns = map(np.array, zip(*rows, strict=True))
    counts = np.array([len(of_user) for of_user in requests])
    shown = Shown(*columns, np.full(len(rows), 0.5), counts, 0, pl.Series(range(USERS))[users])
    tops = {}
    for model, by_user in lists.items():
        listed = [
            (user, item, slot, 1) for user, top in enumerate(by_user[users]) for slot, item in enumerate(top)
        ]
        tops[model] = Top(*np.array(listed, dtype=np.int64).reshape(-1, 4).T)
    return RewardTotals.of(shown, {model: user_sums(shown, top, attention) for model, top in tops.items()})


def terms(model):
    """Per user, by the definition."""
    return [
        [
            reward * CURVE[top.index(item)] / (CURVE[position - 1] * 0.5)
            for request in requests
            for item, position, reward in request
            if item in top
        ]
        for top, requests in zip(LISTS[model], REQUESTS, strict=True)
    ]


def ratio_interval(earned):
    requests = np.array([len(of_user) for of_user in REQUESTS])
    earned = earned[requests > 0]
    requests = requests[requests > 0]
    value = earned.sum() / requests.sum()
    return value, *stats.ttest_1samp(
        value + (earned - value * requests) / requests.mean(), 0
    ).confidence_interval()


def test_estimates_and_differences_match_the_definition():
    earned = {model: np.array([sum(of_user) for of_user in terms(model)]) for model in LISTS}
    expected = [ratio_interval(sums) for sums in (earned["a"], earned["b"], earned["a"] - earned["b"])]
    table = totals().table()
    assert table.select("model", "versus").rows() == [("a", None), ("b", None), ("a", "b")]
    assert table.select("value", "low", "high").to_numpy() == pytest.approx(np.array(expected))
    assert "repeated_rows" not in table.columns


def test_the_effective_size_counts_terms():
    z = np.concatenate(terms("a"))
    assert totals().estimate("a").effective_size == pytest.approx(z.sum() ** 2 / (z**2).sum())


def test_batches_merge_into_the_whole():
    merged = totals(slice(7)) + totals(slice(7, 250)) + totals(slice(250, None))
    assert_frame_equal(merged.table(), totals().table(), rel_tol=1e-10)


def test_a_model_does_not_differ_from_itself():
    same = totals(lists={"a": LISTS["a"], "again": LISTS["a"]}).difference("a", "again")
    assert (same.value, same.low, same.high) == pytest.approx((0, 0, 0), abs=1e-7)


def test_an_item_never_shown_lowers_support_and_leaves_a_difference_without_value():
    table = totals(lists={"a": LISTS["a"], "novel": [[UNKNOWN, 0]] * USERS}).table()
    novel = table.row(1, named=True)
    pair = table.row(2, named=True)
    assert (novel["value"], pair["value"]) == (None, None)
    assert novel["support"] == pytest.approx(0.6 / 1.6, abs=0.03)
    assert novel["high"] - novel["low"] > 2  # the first position may earn the largest reward
    assert pair["advice"].startswith("novel: Only")


def test_a_model_without_lists_has_no_value():
    table = totals(lists={"empty": [[]] * USERS}).table()
    assert table.select("value", "high", pl.col("advice").str.contains("no list")).row(0) == (None, 0, True)


@pytest.mark.parametrize(
    ("above", "tied", "theta"),
    [
        ([0, 0, 2], [2, 2, 1], [0.8, 0.8, 0.3]),
        ([0, 2], [1, 1], [1, 0.3]),
        ([0, 1, 1, 1], [1, 3, 3, 3], [1, 0.3, 0.3, 0.3]),
        ([0, 1, 1], [1, 50, 50], [1, 0.45, 0.45]),
        ([0, 2], [2, 1], [0.8, 0.3]),
    ],
    ids=["tie", "gap", "tie across the cutoff", "tie cut to its first members", "tie with a repeat"],
)
def test_a_tie_shares_its_positions(above, tied, theta):
    top = Top(np.zeros(len(above), dtype=int), np.arange(len(above)), np.array(above), np.array(tied))
    assert PositionCurve(3, CURVE).of_slots(Slots.of(top, 3)) == pytest.approx(theta)


def test_other_curves_give_what_declaring_each_would():
    declared = [
        totals(attention=PositionCurve(2, [position**-exponent for position in (1, 2, 3)])).table()["value"]
        for exponent in (0, 0.25, 0.5, 0.75, 1, 1.25, 1.5)
    ]
    undeclared = PositionCurve(2)
    table = (totals(slice(99), attention=undeclared) + totals(slice(99, None), attention=undeclared)).table()
    assert table["curve_low"].to_numpy() == pytest.approx(np.min(declared, axis=0))
    assert table["curve_high"].to_numpy() == pytest.approx(np.max(declared, axis=0))
    assert totals().table()["curve_low"].is_null().all()
