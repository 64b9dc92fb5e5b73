"""The metrics beyond trec_eval's usual ones, against brute force and peers, and a user's own."""

from itertools import combinations
from statistics import fmean

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from eval_core import Factors, InputError, Split, evaluate
from eval_core.configuration import read_configuration
from eval_core.metrics import TopMetric
from eval_core.metrics.overlap import PlacedLists, overlap
from eval_core.pipeline.gating import run_gate
from tests.support import brute_force, small_log
from tests.support.project import nightrank

pytestmark = pytest.mark.usefixtures("both_ways")

random = np.random.default_rng(1)
ITEMS = pl.DataFrame(
    {
        "item_id": range(30),
        "Price": random.integers(1, 50, 30),
        "category": random.choice(list("abc"), 30),
        "tags": [
            sorted(random.choice(list("wxyz"), size, replace=False)) for size in random.integers(1, 4, 30)
        ],
    }
)
LISTS = {user: random.permutation(30)[: random.integers(2, 9)].tolist() for user in range(40)}
GRADES = {
    user: {int(item): int(random.integers(1, 4)) for item in random.permutation(30)[:6]} for user in range(40)
}
TOP = [items[:5] for items in LISTS.values()]
PRICE, CATEGORY, TAGS = (ITEMS[name].to_list() for name in ("Price", "category", "tags"))


def value(metric):
    return Split(GRADES, catalogue=range(30), items=ITEMS).evaluate(LISTS, [metric])


def test_weights_multiply_gains():
    weighted = {
        user: {item: grade * PRICE[item] for item, grade in grades.items()} for user, grades in GRADES.items()
    }
    expected = fmean(brute_force.metric("ndcg@5", LISTS[user], grades) for user, grades in weighted.items())
    assert value("ndcg(weight=price)@5")["ndcg(weight=price)@5"] == pytest.approx(expected)
    revenue = [
        sum(PRICE[item] for item in top if item in grades) / sum(PRICE[item] for item in grades)
        for top, grades in zip(TOP, GRADES.values(), strict=True)
    ]
    assert value("recall(weight=price)@5")["recall(weight=price)@5"] == pytest.approx(fmean(revenue))


@pytest.mark.parametrize(
    ("by", "distance"),
    [
        ("category", lambda one, other: CATEGORY[one] != CATEGORY[other]),
        ("tags", lambda one, other: 1 - len({*TAGS[one]} & {*TAGS[other]}) / len({*TAGS[one], *TAGS[other]})),
    ],
)
def test_diversity(by, distance):
    expected = fmean(fmean(distance(*pair) for pair in combinations(top, 2)) for top in TOP)
    assert value(f"diversity(by={by})@5")[f"diversity(by={by})@5"] == pytest.approx(expected)


def test_exposure_personalisation_and_coverage():
    slots = [(CATEGORY[item], 1 / np.log2(position + 2)) for top in TOP for position, item in enumerate(top)]
    expected = {
        f"item.category={name}": sum(discount for group, discount in slots if group == name)
        / sum(discount for _, discount in slots)
        for name in "abc"
    }
    assert dict(value("exposure(by=category)@5").segments["segment", "value"].rows()) == pytest.approx(
        expected
    )
    for share in ("catalogue", "relevance"):
        assert value(f"exposure(by=tags,of={share})@5").segments["value"].sum() == pytest.approx(1)
    shared = fmean(len({*one[:2]} & {*other[:2]}) for one, other in combinations(TOP, 2))
    assert value("personalisation@2")["personalisation@2"] == pytest.approx(1 - shared / 2)
    assert value("coverage@1")["coverage@1"] == len({top[0] for top in TOP}) / 30


def test_auc_and_mean_rank_over_the_catalogue_with_ties_and_unlisted_items():
    model = Factors(range(40), random.integers(-1, 2, (40, 2)), range(30), random.integers(-1, 2, (30, 2)))
    listed = np.zeros((40, 30))
    for user, items in LISTS.items():
        listed[user, items] = np.arange(len(items), 0, -1)
    for recs, scores in ((model, model.user_factors @ model.item_factors.T), (LISTS, listed)):
        result = evaluate(recs, GRADES, ["auc", "mean_rank"], catalogue=range(30))
        aucs = [
            roc_auc_score([item in grades for item in range(30)], scores[user])
            for user, grades in GRADES.items()
        ]
        ranks = [
            fmean(
                (scores[user] > scores[user, item]).sum()
                + ((scores[user] == scores[user, item]).sum() + 1) / 2
                for item in grades
            )
            for user, grades in GRADES.items()
        ]
        assert (result["auc"], result["mean_rank"]) == pytest.approx((fmean(aucs), fmean(ranks)))


def test_a_user_without_a_list_gets_the_worst_auc():
    assert evaluate({0: [1]}, {0: [1], 1: [2]}, ["auc"], catalogue=range(5)).per_user["auc"].to_list() == [
        1,
        0,
    ]


def test_rank_biased_overlap_equals_its_definition():
    one, other = (
        PlacedLists(np.array([0, 8]), random.permutation(12)[:8], np.arange(1, 9)) for _ in range(2)
    )
    agreement = [len({*one.item[:depth]} & {*other.item[:depth]}) / depth for depth in range(1, 9)]
    expected = agreement[-1] * 0.9**8 + 0.1 * sum(share * 0.9**depth for depth, share in enumerate(agreement))
    assert np.ravel(overlap(one, other)) == pytest.approx((agreement[-1], expected))
    assert np.ravel(overlap(one, one)) == pytest.approx([1, 1])


def test_trec_evals_usual_line_takes_one_command(public_data):
    folder = public_data / "trec_eval"
    theirs = {
        name.strip(): number
        for name, topic, number in (
            line.split("\t") for line in (folder / "out.test.aql").read_text().splitlines()
        )
        if topic == "all"
    }
    names = {
        "ndcg@10": "ndcg_cut_10",
        "map(min_grade=2)": "map",
        "precision(min_grade=2)@10": "P_10",
        "r_precision(min_grade=2)": "Rprec",
        "mrr(min_grade=2)": "recip_rank",
    }
    printed = nightrank(
        "score", folder / "qrels.rel_level", folder / "results.test", *(f"-m{name}" for name in names)
    ).stdout
    for ours, name in names.items():
        assert [ours, theirs[name]] in [line.split() for line in printed.splitlines()]


def test_a_missing_attribute_is_named():
    with pytest.raises(InputError, match=r"needs the item attribute 'prize'.*Did you mean 'price'"):
        value("recall(weight=prize)@5")


PLUGIN = """
from eval_core.metrics import Discounted, RankingMetric


class Seen(RankingMetric):
    name, bounds, higher_is_better = "attention", (0.0, 1.0), True

    def credit(self):
        return Discounted(self.k, lambda position: 1 / position)

    def value(self, sums):
        return sums.earned / sums.ideal
"""


def test_a_users_own_metric_works_in_python_the_night_and_the_gate(folder):
    folder.write("own_metrics.py", [PLUGIN])
    settings = '[evaluation]\nmetrics = ["attention@5"]\n'
    settings += '[gate]\nmetric = "attention@5"\nmin_users = 10\nmin_served = 0.5\n'
    folder.configure(
        'plugins = ["own_metrics"]\n' + small_log.write(folder, settings).config.read_text()
    ).run(small_log.DATE)
    split = small_log.Split()
    expected = fmean(
        sum(1 / place for place, item in enumerate(split.ranking(user)[:5], 1) if item in relevant)
        / sum(1 / place for place in range(1, min(5, len(relevant)) + 1))
        for user, relevant in split.relevant.items()
    )
    rows = folder.sql("from metrics where model = 'mine' and metric = 'attention@5'")
    assert rows["value"][0] == pytest.approx(expected)
    assert rows["ci_low"].count() == len(rows) > 5
    assert Split.from_configuration(folder.config, small_log.DATE).evaluate("mine")[
        "attention@5"
    ] == pytest.approx(expected)
    run_gate(read_configuration(folder.config), "mine", "popular", date=small_log.DATE)
    assert folder.sql("select checks[1].candidate from verdicts").item() == pytest.approx(expected)


class MeanPrice(TopMetric):
    name, bounds, higher_is_better = "mean_price", (0.0, np.inf), None
    by: str = "price"

    @property
    def attributes(self):
        return {self.by}

    def per_request(self, top):
        return top.mean(top.attribute(self.by))


class WideArithmetic(TopMetric):
    name, bounds, higher_is_better = "wide_arithmetic", (0.0, np.inf), None

    def per_request(self, top):
        return top.mean(top.request * 10**9) / 10**9


def test_a_users_top_metric_may_average_a_series_and_compute_with_request_numbers():
    expected = fmean(fmean(PRICE[item] for item in top) for top in TOP)
    assert value("mean_price@5")["mean_price@5"] == pytest.approx(expected)
    assert value("wide_arithmetic@5")["wide_arithmetic@5"] == pytest.approx(fmean(range(len(TOP))))
