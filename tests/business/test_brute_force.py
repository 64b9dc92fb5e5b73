"""Eligibility, outcomes and stages against their definitions, for every task and kind of model, with ties."""

from collections import Counter, defaultdict
from statistics import fmean

import numpy as np
import polars as pl
import pytest

from eval_core import Factors, Split
from eval_core.ranking import shelves
from tests.support import brute_force, business, task_logs
from tests.support.business import OUTCOMES, STOCKED, Stock
from tests.support.task_logs import DATE, configure, random_log

pytestmark = pytest.mark.usefixtures("both_ways")

TASKS = ["user", "next_item", "related_items"]
# By metric: its outcome, and the same metric without one.
METRICS = {
    "ndcg@3": (None, "ndcg@3"),
    "map": (None, "map"),
    "cg(outcome=spent)@2": ("spent", "cg@2"),
    "ndcg(outcome=spent,gain=exp)@4": ("spent", "ndcg(gain=exp)@4"),
    "recall(outcome=refunds)@3": ("refunds", "recall@3"),
}


class Shop:
    """A configured split, its requests, and models with the scores that each should give a request."""

    def __init__(self, folder, task, seed, *, has_stock=True):
        log = random_log(seed, events=200)
        self.stock = Stock.random(seed, log) if has_stock else None
        keeps_seen = seed % 2 and task != "related_items"
        settings = f'task = "{task}"\n' + 'seen = "keep"\n' * keeps_seen + 'requests = "all"\n'
        tables = OUTCOMES + (self.stock.write(folder) if has_stock else "")
        configure(folder, log, settings, tables, sessions=task == "related_items")
        self.split = Split.from_configuration(folder.config, DATE, find_leaks=False)
        self.requests = business.requests_of(task, log, self.stock, keeps_seen=keeps_seen)
        self.known = self.stock.known if has_stock else set(task_logs.ITEMS)
        self.models = self._models(task, log, np.random.default_rng(seed))

    def _models(self, task, log, random):
        def of_all(score):
            return lambda request: {item: score(request, item) for item in self.known}

        def some_scores():
            items = random.permutation([*STOCKED, "unknown"])[:5].tolist()
            return dict(zip(items, random.integers(0, 3, 5).tolist(), strict=True))

        users = sorted(set(log["user"]))
        popularity = task_logs.popularity(log)
        vectors = dict(zip(STOCKED, random.integers(-1, 2, (7, 2)), strict=True))
        models = {
            "popular": ("popular", of_all(lambda request, item: popularity[item])),
            "random": ("random", of_all(lambda request, item: 0)),
            "repeat": ("repeat", of_all(lambda request, item: task_logs.repeats(log, request.user)[item])),
        }
        if task != "related_items":
            lists = {user: some_scores() for user in users[1:]}
            tastes = dict(zip(users, random.integers(-1, 2, (len(users), 2)), strict=True))
            product = of_all(lambda request, item: tastes[request.user] @ vectors[item])
            models |= {
                "lists": (lists, lambda request: lists.get(request.user, {})),
                "factors": (Factors(users, list(tastes.values()), STOCKED, list(vectors.values())), product),
                "function": (
                    lambda user_ids, item_ids: [[tastes[u] @ vectors[i] for i in item_ids] for u in user_ids],
                    product,
                ),
            }
        if task != "user":
            table = {seed: some_scores() for seed in STOCKED}
            rows = [(seed, item, score) for seed in table for item, score in table[seed].items()]
            counted = (
                task_logs.related_items(log, sessions=True)[1]
                if task == "related_items"
                else task_logs.next_item(
                    log, lambda *_: False, drop_reloads=self.split._coded.rules.repeats_count
                )[1]
            )

            def added_up(request):
                sums = Counter()
                for seed in request.seeds:
                    sums.update(table[seed])
                return sums

            models |= {
                "lists by seed": (
                    pl.DataFrame(rows, ["seed_item_id", "item_id", "score"], orient="row"),
                    added_up,
                ),
                "counts": (
                    "together" if task == "related_items" else "follows",
                    of_all(lambda request, item: sum(counted[seed][item] for seed in request.seeds)),
                ),
                "vectors": (
                    Factors(item_ids=STOCKED, item_factors=list(vectors.values())),
                    of_all(
                        lambda request, item: sum(vectors[seed] @ vectors[item] for seed in request.seeds)
                    ),
                ),
            }
        return models

    def ties(self, model, request):
        """A known item that is seen or ineligible leaves the ranking, and an unknown one stays."""
        scores = self.models[model][1](request)
        return brute_force.ties_of(list(scores.items()), ranked=False, seen=self.known - request.candidates)

    def compare(self, metrics, **options):
        return self.split.compare(
            {name: model for name, (model, _) in self.models.items()}, metrics, **options
        )

    def mean(self, outcome, value_of):
        """Over each user's requests that have a relevant item of the outcome, and then over those users."""
        by_user = defaultdict(list)
        for request in self.requests:
            if request.grades[outcome]:
                by_user[request.user].append(value_of(request, request.grades[outcome]))
        return fmean(map(fmean, by_user.values())), len(by_user)


@pytest.fixture(params=["usual shelves", "small shelves that are not kept"])
def either_shelves(request, monkeypatch):
    if request.param != "usual shelves":
        monkeypatch.setattr(shelves, "_MOST_GAPS", 12)
        monkeypatch.setattr(shelves, "_MOST_SEEN", 9)
        monkeypatch.setattr(shelves, "_MOST_KEPT", 0)


@pytest.mark.usefixtures("either_shelves")
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", range(3))
def test_every_kind_of_model_by_every_outcome(folder, task, seed):
    shop = Shop(folder, task, seed, has_stock=seed < 2)
    rows = shop.compare(METRICS).summary.rows(named=True)
    assert len(rows) >= len(shop.models) * (len(METRICS) - 1)
    for row in rows:
        outcome, name = METRICS[row["metric"]]

        def value(request, grades, model=row["model"], name=name):
            return brute_force.over_tie_orders([name], shop.ties(model, request), grades)[name][0]

        assert (row["value"], row["users"]) == pytest.approx(shop.mean(outcome, value)), row


@pytest.mark.parametrize("task", TASKS)
def test_negatives_are_drawn_among_the_eligible(folder, task):
    shop = Shop(folder, task, seed=5)
    metrics = ["ndcg@3", "cg(outcome=spent)@2"]
    summary = shop.compare(metrics, sampled=["uniform:1", "popular:50"]).summary
    rankings = [name for name in shop.models if not name.startswith("lists")]
    for row in summary.filter(pl.col("model").is_in(rankings), pl.col("candidates") != "full").rows(
        named=True
    ):
        outcome, name = METRICS[row["metric"]]
        size = int(row["candidates"].partition(":")[2])

        def value(request, grades, model=row["model"], name=name, size=size):
            negatives = len(request.candidates) - len(grades)
            return brute_force.over_draws([name], shop.ties(model, request), grades, negatives, size)[name][0]

        assert row["value"] == pytest.approx(shop.mean(outcome, value)[0]), row


@pytest.mark.usefixtures("either_shelves")
@pytest.mark.parametrize("task", TASKS)
def test_the_top_holds_only_eligible_items(folder, task):
    shop = Shop(folder, task, seed=4)
    popularity = task_logs.popularity(random_log(4, events=200))

    def value(request, grades):
        return fmean(sorted((popularity[item] for item in request.candidates), reverse=True)[:2])

    result = shop.split.evaluate("popular", ["ndcg@3", "average_popularity@2"])
    assert result["average_popularity@2"] == pytest.approx(shop.mean(None, value)[0])


@pytest.mark.parametrize(
    ("task", "model", "sources"),
    [
        ("user", "lists", ["factors", "popular", "repeat"]),
        ("next_item", "lists", ["lists by seed", "function"]),
        ("related_items", "lists by seed", ["vectors", "counts"]),
    ],
)
@pytest.mark.parametrize(("metric", "depth"), [("ndcg@3", 2), ("cg(outcome=spent)@2", 1)])
def test_stages(folder, task, model, sources, metric, depth):
    shop = Shop(folder, task, seed=7)
    outcome, name = METRICS[metric]
    given = {source: shop.models[source][0] for source in sources}
    stages = shop.split.stages(shop.models[model][0], given, depth, metric)

    def found(request, grades):
        by_source = {source: set() for source in sources}
        for source in sources:
            slots = 0
            for tie in shop.ties(source, request):
                slots += len(tie)
                by_source[source] |= {item for item in tie if item in grades and slots <= depth}
        ranked = {item for tie in shop.ties(model, request) for item in tie if item in grades}
        return by_source | {"(other)": ranked.difference(*by_source.values())}

    def ceiling(items, grades):
        return brute_force.metric(name, sorted(items, key=grades.get, reverse=True), grades)

    def columns(source, request, grades):
        by_source = found(request, grades)
        others = set().union(*(items for other, items in by_source.items() if other != source))
        items = by_source.get(source, others)
        shares = len(items) / len(grades), len(items - others) / len(grades)
        return *shares, ceiling(items, grades), ceiling(others, grades)

    assert {"(all)", *sources} <= set(stages.table["source"])
    for source, *values in stages.table.rows():
        for column, value in enumerate(values):
            if source != "(all)" or column in (0, 2):
                expected, _ = shop.mean(outcome, lambda *request: columns(source, *request)[column])  # noqa: B023
                assert value == pytest.approx(expected), (source, column)
    pool, _ = shop.mean(outcome, lambda *request: columns("(all)", *request)[2])
    ideal, _ = shop.mean(outcome, lambda request, grades: ceiling(grades, grades))
    value = shop.split.evaluate(shop.models[model][0], [metric])[metric]
    assert (stages.ranking_loss, stages.retrieval_loss) == pytest.approx((pool - value, ideal - pool))


@pytest.mark.parametrize("task", TASKS)
def test_outcomes_change_no_other_number(folder, task):
    log = random_log(11)
    rows = [(seed, item, 1) for seed in "abcde" for item in "fffbbad"]  # copies that tie
    lists = pl.DataFrame(rows, ["seed_item_id", "item_id", "score"], orient="row")
    if task == "user":
        lists = (
            lists.select("item_id", "score").head(7).join(log.select(user_id="user").unique(), how="cross")
        )
    results = []
    for tables, further in (("", []), (OUTCOMES, ["recall(outcome=refunds)@3"])):
        configure(folder, log, f'task = "{task}"\nseen = {{ within = "1d" }}', tables)
        split = Split.from_configuration(folder.config, DATE)
        results.append(split.evaluate(lists, ["ndcg@3", *further], sampled=["popular:2"], segments=True))
    plain, with_outcomes = results
    assert with_outcomes.counts.items() >= {
        (name, count)
        for name, count in plain.counts.items()
        if not name.startswith(("list_rows", "users_with_list"))
    }
    for table in ("summary", "segments"):
        expected = getattr(plain, table)
        got = getattr(with_outcomes, table).filter(metric="ndcg@3")
        assert got["value"].to_list() == pytest.approx(expected["value"].to_list())
