"""`evaluate` against the brute-force definitions, on small lists that are awkward in every way at once."""

import random
from dataclasses import dataclass
from statistics import fmean

import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from eval_core import compare, evaluate
from tests.support import brute_force

pytestmark = pytest.mark.usefixtures("both_ways")

METRICS = [
    *(
        "cg@3",
        "dcg(gain=exp)@4",
        "idcg@2",
        "ndcg",
        "ndcg@3",
        "ndcg(gain=binary,ideal=k)@4",
        "ndcg(ideal=k)@2",
    ),
    *("ndcg(discount=max)@3", "precision@3", "recall@2", "recall(over=min)@2", "map", "map@3"),
    *("map(over=min)@2", "mrr", "mrr@3", "hit_rate@1", "hit_rate@3"),
    *("f1@3", "r_precision", "rbp", "rbp(p=0.5)@3"),
]
CUT_AT_THREE = [name for name in METRICS if name.endswith(("@1", "@2", "@3"))]
SHARES = [name for name in METRICS if "ndcg" in name or "cg" not in name]
CATALOGUE = list(range(7))


@dataclass
class Case:
    grades: dict
    lists: dict
    seen: dict
    ranked: bool

    def frames(self, spell=lambda number: number):
        def frame(rows, *names):
            spelled = [(spell(user), spell(item), *rest) for user, item, *rest in rows]
            return pl.DataFrame(spelled, schema=["user_id", "item_id", *names], orient="row")

        order = "rank" if self.ranked else "score"
        recs = frame([(user, *row) for user, rows in self.lists.items() for row in rows], order)
        truth = frame(
            [(user, *row) for user, grades in self.grades.items() for row in grades.items()], "grade"
        )
        seen = frame([(99, 0), *((user, item) for user, items in self.seen.items() for item in items)])
        return recs, truth, {"seen": seen, "catalogue": [spell(item) for item in CATALOGUE]}

    def ties(self, user):
        first_rank = 0 if any(key == 0 for rows in self.lists.values() for _, key in rows) else 1
        rows = self.lists.get(user, [])
        leaving = self.seen[user] | self.excluded()
        relevant = self.relevant()[user].keys() - leaving
        return brute_force.ties_of(
            rows, ranked=self.ranked, first_rank=first_rank, seen=leaving, relevant=relevant
        )

    def excluded(self):
        """The items that the truth or the history knows, and the catalogue lacks."""
        return set().union(*self.grades.values(), *self.seen.values()) - set(CATALOGUE)

    def relevant(self):
        kept = {
            user: {item: grade for item, grade in grades.items() if grade and item not in self.seen[user]}
            for user, grades in sorted(self.grades.items())
        }
        return {user: grades for user, grades in kept.items() if grades}

    def negatives(self, user):
        return len(set(CATALOGUE) - set(self.relevant()[user]) - self.seen[user])


@st.composite
def cases(draw):
    item = st.integers(0, 8)
    grades = st.dictionaries(item, st.sampled_from([0.0, 0.5, 1.0, 3.0]), min_size=1, max_size=3)
    rows = st.lists(st.tuples(item, st.integers(0, 5)), min_size=1, max_size=5)
    case = Case(
        grades={user: draw(grades) for user in range(3)},
        lists=draw(st.dictionaries(st.integers(0, 3), rows, min_size=2)),
        seen={user: draw(st.sets(item, max_size=2)) for user in range(3)},
        ranked=draw(st.booleans()),
    )
    assume(set(case.relevant()) & set(case.lists))
    assume(any(item in CATALOGUE for grades in case.grades.values() for item in grades))
    # Lists that start at 1 beside some that start at 0, or that name no known item, are refused.
    firsts = [min(key for _, key in rows) for rows in case.lists.values()]
    assume(not case.ranked or not {0, 1} <= set(firsts))
    assume(any(item in CATALOGUE for rows in case.lists.values() for item, _ in rows))
    return case


def assert_agrees(result, candidates, expected):
    """`expected` is by user, then by metric: (value, worst, best)."""
    per_user = result.per_user.filter(candidates=candidates)
    assert per_user["user_id"].to_list() == list(expected)
    for row in result.summary.filter(candidates=candidates).iter_rows(named=True):
        value, worst, best = zip(*(values[row["metric"]] for values in expected.values()), strict=True)
        assert per_user[row["metric"]].to_list() == pytest.approx(value, abs=1e-12), row["metric"]
        means = (fmean(value), fmean(worst), fmean(best))
        assert (row["value"], row["worst"], row["best"]) == pytest.approx(means, abs=1e-12), row["metric"]


@given(cases(), st.sampled_from([METRICS, CUT_AT_THREE]), st.integers(1, 4))
@settings(max_examples=120)
def test_lists_equal_brute_force(case, metrics, size):
    recs, truth, options = case.frames()
    result = evaluate(recs, truth, metrics, sampled=[f"uniform:{size}"], **options)
    relevant = case.relevant()
    full = {
        user: brute_force.over_tie_orders(metrics, case.ties(user), grades)
        for user, grades in relevant.items()
    }
    sampled = {
        user: brute_force.over_draws(metrics, case.ties(user), grades, case.negatives(user), size)
        for user, grades in relevant.items()
        if user in case.lists
    }
    assert_agrees(result, "full", full)
    assert_agrees(result, f"uniform:{size}", full | sampled)


@given(cases())
@settings(max_examples=30)
def test_baselines_equal_brute_force(case):
    _, truth, options = case.frames()
    results = compare({}, truth, METRICS, baselines=True, sampled=["uniform:2"], **options)
    users_of = options["seen"]["item_id"].to_list().count
    for name, score in {"popular": users_of, "random": lambda item: 0}.items():
        rows = [(item, score(item)) for item in CATALOGUE]
        full = {}
        sampled = {}
        for user, grades in case.relevant().items():
            ties = brute_force.ties_of(rows, ranked=False, seen=case.seen[user])
            full[user] = brute_force.over_tie_orders(METRICS, ties, grades)
            sampled[user] = brute_force.over_draws(METRICS, ties, grades, case.negatives(user), 2)
        assert_agrees(results[name], "full", full)
        assert_agrees(results[name], "uniform:2", sampled)


@given(cases())
@settings(max_examples=40)
def test_shares_stay_between_zero_and_one(case):
    recs, truth, options = case.frames()
    values = evaluate(recs, truth, SHARES, sampled=["uniform:3", "popular:3"], **options).per_user[SHARES]
    assert 0 <= values.to_numpy().min() <= values.to_numpy().max() <= 1


@given(cases(), st.integers(0, 100))
@settings(max_examples=30)
def test_row_order_batch_size_id_spelling_and_other_metrics_change_nothing(case, seed):
    recs, truth, options = case.frames()
    original = evaluate(recs, truth, METRICS, sampled=["uniform:2"], **options)
    letters = random.Random(seed).sample("abcdefghijklmnopqrstuvwxyz", 26)
    recs, truth, options = case.frames(lambda number: f"{letters[number % 26]}{number}")
    recs, truth = (frame.sample(fraction=1, shuffle=True, seed=seed) for frame in (recs, truth))
    changed = evaluate(recs.lazy(), truth, ["map@3"], sampled=["uniform:2"], batch_users=1, **options)
    measures = ["value", "worst", "best"]
    expected = original.summary.filter(metric="map@3")[measures].to_numpy()
    assert changed.summary[measures].to_numpy() == pytest.approx(expected, abs=1e-12)


@given(cases(), st.data())
@settings(max_examples=30)
def test_removing_a_list_never_raises_a_mean(case, data):
    served = sorted(set(case.relevant()) & set(case.lists))
    assume(len(served) > 1)
    # Ranks count from 1 throughout: removing the only rank 0 would change how the other lists are read.
    case.lists = {user: [(item, key + 1) for item, key in rows] for user, rows in case.lists.items()}
    recs, truth, options = case.frames()
    fewer = recs.filter(pl.col("user_id") != data.draw(st.sampled_from(served)))
    assume(fewer["item_id"].min() in CATALOGUE)
    both = compare(
        {"all": recs, "fewer": fewer}, truth, SHARES, sampled=["uniform:2", "popular:2"], **options
    )
    assert (both["fewer"].summary["value"] <= both["all"].summary["value"] + 1e-15).all()
