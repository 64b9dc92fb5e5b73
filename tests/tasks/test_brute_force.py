"""Each task against its definition in plain Python, on logs with equal times and models with ties."""

import datetime as dt
import warnings
from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy.stats import t
from sklearn.metrics import log_loss, roc_auc_score

from eval_core import Factors, Split
from tests.support import task_logs
from tests.support.task_logs import CUTOFF, DATE, ITEMS, METRICS, Request, configure, random_log

pytestmark = pytest.mark.usefixtures("both_ways")

SEEN = {
    '"exclude"': lambda event, time: True,
    '"keep"': lambda event, time: False,
    '{ events = ["buy"] }': lambda event, time: event["event"] == "buy",
    '{ within = "2d" }': lambda event, time: event["time"] >= time - dt.timedelta(days=2),
}
SESSIONS = [("", {}), ("", {"sessions": True}), ('session_gap = "12h"', {"gap": dt.timedelta(hours=12)})]


def assert_agrees(result, requests, scores_of, average):
    expected = [task_logs.values(request, scores_of(request)) for request in requests]
    users = len({request.user for request in requests})
    for row in result.summary.rows(named=True):
        mean, error = task_logs.mean_and_error(
            requests, [values[row["metric"]] for values in expected], average
        )
        assert (row["users"], row["requests"]) == (users, len(requests))
        assert (row["value"], row["ci_high"]) == pytest.approx(
            (mean, mean + t.ppf(0.975, users - 1) * error), abs=1e-10
        )


def seed_models(random, counted, name, log):
    """Models that rank by a request's seeds, each with the scores that it should give a request."""
    table = [
        (seed, item, int(random.integers(1, 4)))
        for seed in ITEMS[:5]
        for item in random.permutation([*ITEMS, "x"])[:4]
    ]
    ranks = [(seed, item, rank % 4 + 1) for rank, (seed, item, _) in enumerate(table)]
    vectors = dict(zip(ITEMS, random.integers(-1, 2, (6, 2)), strict=True))

    def added_up(rows, worth):
        def scores(request):
            sums = Counter()
            for seed, item, number in rows:
                sums.update({item: worth(number)} if seed in request.seeds else {})
            return {item: round(score, 9) for item, score in sums.items()}

        return scores

    return {
        "scores": (
            pl.DataFrame(table, ["seed_item_id", "item_id", "score"], orient="row"),
            added_up(table, int),
        ),
        "ranks": (
            pl.DataFrame(ranks, ["seed_item_id", "item_id", "rank"], orient="row"),
            added_up(ranks, lambda rank: 1 / rank),
        ),
        "vectors": (
            Factors(item_ids=ITEMS, item_factors=list(vectors.values())),
            lambda request: {
                item: sum(vectors[seed] @ vectors[item] for seed in request.seeds) for item in ITEMS
            },
        ),
        name: (
            name,
            lambda request: {item: sum(counted[seed][item] for seed in request.seeds) for item in ITEMS},
        ),
        "popular": ("popular", lambda request: {item: task_logs.popularity(log)[item] for item in ITEMS}),
        "repeat": (
            "repeat",
            lambda request: {item: task_logs.repeats(log, request.user)[item] for item in ITEMS},
        ),
        "random": ("random", lambda request: dict.fromkeys(ITEMS, 0)),
    }


@pytest.mark.parametrize("seed", range(12))
def test_next_item(folder, seed):
    seen, (setting, sessions), average = (
        list(SEEN)[seed % 4],
        SESSIONS[seed % 3],
        ("user", "request")[seed // 4 % 2],
    )
    log, random, keeps_reloads = random_log(seed), np.random.default_rng(seed), seed > 8
    settings = f'task = "next_item"\nrequests = "all"\nseen = {seen}\naverage = "{average}"\n{setting}\n'
    configure(folder, log, settings + 'reloads = "keep"' * keeps_reloads, sessions="sessions" in sessions)
    requests, follows = task_logs.next_item(
        log, SEEN[seen], drop_reloads=seen != '"exclude"' and not keeps_reloads, **sessions
    )
    models = seed_models(random, follows, "follows", log)
    by_user = {
        user: dict(zip(random.permutation(ITEMS)[:4], random.integers(0, 3, 4).tolist(), strict=True))
        for user in sorted(set(log["user"]))[1:]
    }
    models["by user"] = by_user, lambda request: by_user.get(request.user, {})
    models["function"] = (
        lambda batch: [
            list(dict.fromkeys([*context[::-1], "f"]))[-3:] for context in batch["context"].to_list()
        ],
        lambda request: {
            item: -rank for rank, item in enumerate(list(dict.fromkeys([*request.context[::-1], "f"]))[-3:])
        },
    )
    results = Split.from_configuration(folder.config, DATE).compare(
        {name: model for name, (model, _) in models.items()}
    )
    assert len(requests) > 5
    for name, (_, scores_of) in models.items():
        assert_agrees(results[name], requests, scores_of, average)


@pytest.mark.parametrize("seed", range(4))
def test_related_items(folder, seed):
    (setting, sessions), average, log = SESSIONS[seed % 3], ("user", "request")[seed % 2], random_log(seed)
    configure(
        folder,
        log,
        f'task = "related_items"\naverage = "{average}"\n{setting}',
        sessions="sessions" in sessions,
    )
    requests, together = task_logs.related_items(log, **sessions)
    models = seed_models(np.random.default_rng(seed), together, "together", log)
    results = Split.from_configuration(folder.config, DATE).compare(
        {name: model for name, (model, _) in models.items()}
    )
    assert len(requests) > 5
    for name, (_, scores_of) in models.items():
        assert_agrees(results[name], requests, scores_of, average)


@pytest.mark.parametrize("seed", range(3))
def test_rerank(folder, seed):
    random, log, average = np.random.default_rng(seed), random_log(seed), ("user", "request")[seed % 2]
    rows = [
        (
            str(request % 13),
            f"r{request // 13 if seed == 2 else request}",
            item,
            position,
            int(random.choice([0, 0, 1, 2])),
            random.integers(1, 4) / 4,
        )
        for request in range(50)
        for position, item in enumerate(random.permutation([*ITEMS, "z"])[: random.integers(1, 6)], 1)
    ]
    shown = pl.DataFrame(
        rows, ["user_id", "request_id", "item_id", "position", "reward", "score"], orient="row"
    )
    folder.write("shown.parquet", shown.drop("score").with_columns(time=CUTOFF + dt.timedelta(hours=1)))
    configure(folder, log, f'task = "rerank"\naverage = "{average}"', '[impressions]\npath = "shown.parquet"')
    slates = shown.partition_by("user_id", "request_id", as_dict=True)
    requests = [
        Request(key[0], relevant, context=slate)
        for key, slate in slates.items()
        if (relevant := dict(slate.filter(pl.col("reward") > 0)["item_id", "reward"].rows()))
    ]
    split, scores = Split.from_configuration(folder.config, DATE), shown.drop("position", "reward")
    by_length = lambda batch: [[ord(item) % 3 for item in slate] for slate in batch["candidates"]]  # noqa: E731
    results = split.compare({"ranker": scores, "function": by_length}, baselines=True)
    expected = {
        "ranker": lambda request: dict(request.context["item_id", "score"].rows()),
        "function": lambda request: {item: ord(item) % 3 for item in request.context["item_id"]},
        "logged": lambda request: dict(request.context.select("item_id", -pl.col("position")).rows()),
        "popular": lambda request: {
            item: task_logs.popularity(log)[item] for item in request.context["item_id"]
        },
    }
    for name, scores_of in expected.items():
        assert_agrees(results[name], requests, scores_of, average)
    assert set(results.summary["candidates"]) == {"shown"}
    assert results.counts["requests_with_nothing_relevant"] == len(slates) - len(requests)

    mixed = [request for request in requests if len(request.relevant) < len(request.context)]
    aucs = [roc_auc_score(request.context["reward"] > 0, request.context["score"]) for request in mixed]
    result = split.evaluate(scores, ["auc", "log_loss", "calibration", *METRICS[:1]])
    assert result["auc"] == pytest.approx(task_logs.mean_and_error(mixed, aucs, average)[0])
    assert result.summary["requests"][0] == len(mixed)
    assert result["log_loss"] == pytest.approx(log_loss(shown["reward"] > 0, shown["score"]))
    assert result["calibration"] == pytest.approx(shown["score"].sum() / (shown["reward"] > 0).sum())


def test_one_request_is_drawn_evenly_from_each_users_own(folder):
    steps = pl.DataFrame(
        {"user": np.repeat(range(900), 4), "item": np.tile(ITEMS[:4], 900), "event": "view", "visit": "v"}
    )
    log = steps.with_columns(time=CUTOFF + pl.duration(days=pl.int_range(pl.len()) % 4 * 2 - 1))
    drawn = []
    for seed in (0, 0, 1):
        configure(
            folder,
            log.sample(fraction=1, shuffle=True, seed=len(drawn)) if not drawn else log,
            f'task = "next_item"\nseed = {seed}',
        )
        folder.configure(
            folder.config.read_text().replace("batch_users = 5", f"batch_users = {300 * (len(drawn) + 1)}")
        )
        drawn.append(Split.from_configuration(folder.config, DATE).truth.collect())
    assert drawn[0].equals(drawn[1])
    assert drawn[0]["user_id"].n_unique() == len(drawn[0]) == 900
    assert sorted(drawn[0]["item_id"].value_counts()["count"]) == pytest.approx([300] * 3, abs=45)
    assert (drawn[0]["item_id"] == drawn[2]["item_id"]).mean() == pytest.approx(1 / 3, abs=0.06)


@pytest.mark.parametrize(("task", "baseline"), [("related_items", "together"), ("next_item", "follows")])
def test_a_basket_of_over_max_basket_items_counts_as_if_it_were_not_there(folder, task, baseline):
    def visit(user, day, *baskets):
        moments = (CUTOFF + dt.timedelta(days=day, hours=hour) for hour in range(len(baskets)))
        return [
            (user, item, time, "buy") for time, items in zip(moments, baskets, strict=True) for item in items
        ]

    # Small baskets put b with or after a. Two large ones would put c there.
    history = [
        *visit("1", -2, "ab"),
        *visit("2", -2, "a", "b"),
        *visit("3", -2, "acd", "cde"),
        *visit("4", -2, "acd", "cde"),
    ]
    window = (
        [*visit("5", 0, "ab"), *visit("6", 6, "def")] if task == "related_items" else visit("5", 6, "a", "b")
    )
    log = pl.DataFrame(history + window, ["user", "item", "time", "event"], orient="row")

    def split_with(most):
        configure(folder, log, f'task = "{task}"\nmax_basket = {most}')
        with warnings.catch_warnings(action="ignore"):  # So small a log has days without events.
            return Split.from_configuration(folder.config, DATE)

    small, large = split_with(2), split_with(3)
    assert small.evaluate(baseline, ["mrr"])["mrr"] == 1
    assert large.evaluate(baseline, ["mrr"])["mrr"] < 1
    if task == "related_items":
        assert (small.counts["baskets_too_large"], small.counts["requests"]) == (1, 2)
        assert (large.counts["baskets_too_large"], large.counts["requests"]) == (0, 5)
