"""`Split`, the forms that its inputs take, and what a comparison may and may not depend on."""

import datetime as dt
import weakref

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.sparse import csr_array

from eval_core import Factors, InputError, Recipe, Split, TopK, compare, evaluate
from eval_core.metrics.accuracy import Cg
from tests.support import small_log

random = np.random.default_rng(0)
USERS, ITEMS = np.arange(120), np.arange(300)
TOP = np.array([random.permutation(300)[:20] for _ in USERS])
LISTS = pl.DataFrame(
    {"user_id": USERS.repeat(20), "item_id": TOP.ravel(), "rank": np.tile(range(1, 21), 120)}
)
TRUTH, SEEN = (
    pl.DataFrame({"user_id": USERS.repeat(8), "item_id": random.integers(0, 200, 960)}).unique(
        maintain_order=True
    )
    for _ in range(2)
)
FACTORS = Factors(USERS, random.normal(size=(120, 4)), ITEMS, random.normal(size=(300, 4)))


@pytest.fixture(scope="module")
def split():
    return Split(TRUTH, seen=SEEN, catalogue=ITEMS)


def test_every_form_of_the_same_inputs_gives_the_same_result(split):
    expected = evaluate(LISTS, TRUTH, seen=SEEN, catalogue=ITEMS).summary
    truth, seen = (csr_array((np.ones(len(pairs)), tuple(pairs.to_numpy().T))) for pairs in (TRUTH, SEEN))
    by_user = dict(TRUTH.group_by("user_id").agg("item_id").rows())
    results = [
        split.evaluate(TopK(user_ids=USERS, item_ids=TOP)),
        split.evaluate(TopK(USERS.astype(str), TOP.astype(str), scores=-np.tile(np.arange(20.0), (120, 1)))),
        split.evaluate(dict(zip(USERS.tolist(), TOP.tolist(), strict=True))),
        Split(truth, seen=seen, catalogue=ITEMS).evaluate(LISTS),
        Split(by_user, seen=SEEN, catalogue=ITEMS, batch_users=7).evaluate(LISTS),
        split.evaluate(Recipe(lambda history, k: LISTS.filter(pl.col("rank") <= k), k=20)),
    ]
    for result in results:
        assert_frame_equal(result.summary, expected, abs_tol=1e-12)


def test_padding_is_no_item(split):
    expected = split.evaluate(LISTS.filter(pl.col("rank") <= 5))["ndcg@10"]
    short, lowest = (
        np.arange(20) >= 5,
        np.where(np.arange(20) >= 5, np.finfo(np.float32).min, -np.arange(20.0)),
    )
    forms = [TopK(USERS, np.where(short, pad, TOP)) for pad in (-1, np.nan, None)]
    forms += [TopK(USERS, TOP, np.tile(lowest, (120, 1)))]
    assert [split.evaluate(form)["ndcg@10"] for form in forms] == pytest.approx([expected] * 4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((USERS[:5], TOP), "needs 5 rows"),
        ((USERS * 0, TOP), "more than once"),
        ((USERS, TOP / 7), "swapped with the scores"),
        ((USERS, TOP, TOP), "must be best first"),
        ((USERS, TOP, TOP * np.nan), "is NaN"),
    ],
)
def test_a_doubtful_matrix_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        TopK(*arguments)


def test_one_list_serves_everyone_and_any_model_is_a_fallback(split):
    best, half = pl.DataFrame({"item_id": TOP[0], "rank": range(1, 21)}), pl.col("user_id") < 60
    each = pl.DataFrame({"user_id": USERS}).join(best, how="cross")
    assert split.evaluate(best)["ndcg@10"] == pytest.approx(split.evaluate(each)["ndcg@10"])
    for fallback in (best, FACTORS, "random"):
        result = split.evaluate(LISTS.filter(half), fallback=fallback)
        parts = split.evaluate(LISTS).per_user.filter(half), split.evaluate(fallback).per_user.filter(~half)
        assert_frame_equal(result.per_user, pl.concat(parts), abs_tol=1e-12)
        assert result.counts["users_on_fallback"] == 60


def test_the_configurations_split_gives_the_nights_numbers_without_a_run(folder):
    settings = '[evaluation]\nseen = { events = ["buy"], within = "20d" }\n'
    settings += 'sampled = ["uniform:5", "popular:5"]\nseed = 4'
    split = Split.from_configuration(small_log.write(folder, settings).config, date="2024-03-10")
    ours = split.compare(segments=True)
    assert not (folder.warehouse / "runs").exists()
    assert split.history.select(pl.col("time").max()).collect().item() < small_log.CUTOFF.replace(
        tzinfo=dt.UTC
    )
    assert_frame_equal(split.evaluate(small_log.lists()).summary, ours["mine"].summary, abs_tol=1e-12)

    folder.run(small_log.DATE)
    rows = pl.concat([ours.summary.with_columns(segment=pl.lit("all")), ours.segments], how="diagonal")
    night = folder.sql("from metrics where worst is not null").select(rows.columns)
    assert_frame_equal(rows, night, check_row_order=False, abs_tol=1e-12)
    assert ours.summary.filter(model="mine", metric="ndcg@10")["value"].round(3).n_unique() == 3
    assert_frame_equal(
        split.truth.collect(),
        folder.sql("select user_id, item_id, grade from relevance"),
        check_row_order=False,
    )


def test_each_request_is_a_ranking_and_each_user_a_cluster():
    truth = pl.DataFrame({"user_id": list("uuuv"), "request_id": [1, 2, 3, 1], "item_id": list("abca")})
    recs = truth.with_columns(item_id=pl.Series(list("abxx")), rank=1)
    assert evaluate(recs, truth, ["hit_rate@1"])["hit_rate@1"] == pytest.approx(1 / 3)
    by_request = evaluate(recs, truth, ["hit_rate@1"], average="request")
    assert by_request.summary["value", "users", "requests"].row(0) == (0.5, 2, 4)
    assert by_request.per_user["user_id", "request_id", "hit_rate@1"].rows() == [
        ("u", 1, 1),
        ("u", 2, 1),
        ("u", 3, 0),
        ("v", 1, 0),
    ]
    assert evaluate({"u": ["a"], "v": ["a"]}, truth, ["hit_rate@1"])["hit_rate@1"] == pytest.approx(2 / 3)


def test_another_models_items_never_change_a_models_result():
    options = {"metrics": ["ndcg@10"], "seen": SEEN}
    assert evaluate(FACTORS, TRUTH, **options).counts["catalogue_items"] == 300
    both = compare({"lists": LISTS, "als": FACTORS}, TRUTH, **options)
    for name, model in (("lists", LISTS), ("als", FACTORS)):
        assert both[name]["ndcg@10"] == evaluate(model, TRUTH, **options)["ndcg@10"]
    with pytest.raises(InputError, match="Pass the item ids as the catalogue"):
        compare({"lists": LISTS, "als": FACTORS}, TRUTH, sampled=["uniform:10"], **options)


def test_items_without_a_vector_are_counted():
    assert evaluate(FACTORS, TRUTH, catalogue=range(310)).counts["items_without_vector"] == 10


@pytest.mark.parametrize("stray", [dt.datetime(2024, 5, 1), dt.datetime(2099, 1, 1)])
def test_a_stray_row_of_the_history_does_not_move_popular(stray):
    seen = SEEN.with_columns(time=dt.datetime(2024, 3, 1) - pl.duration(hours=pl.int_range(pl.len())))
    astray = seen.vstack(pl.DataFrame({"user_id": [999], "item_id": [5], "time": [stray]}))
    clean, dirty = (
        compare({}, TRUTH, seen=history, catalogue=ITEMS, baselines=True) for history in (seen, astray)
    )
    assert dirty["popular"]["ndcg@10"] == clean["popular"]["ndcg@10"]
    assert dirty.counts["history_rows_in_future"] == 1


@pytest.mark.parametrize("label", ["judged", "sampled"])
def test_lists_of_given_candidates_keep_their_value_and_meet_no_full_ranking(label):
    truth = LISTS.filter(pl.col("rank") <= (20 if label == "judged" else 1)).select(
        "user_id", "item_id", grade=pl.col("rank") % 2
    )
    given = LISTS.drop("rank").with_columns(score=random.random(len(LISTS)))
    options = {"seen": SEEN, "keep_seen": True, "catalogue": ITEMS}
    results = compare({"given": given}, truth, ["ndcg@10"], baselines=True, sampled=["uniform:5"], **options)
    assert results["given"].summary["candidates"].to_list() == [label]
    assert "given" not in {*results.differences["model"], *results.differences["versus"]}
    labelled = given.join(truth, ["user_id", "item_id"], "left").fill_null(0)
    assert results["given"]["ndcg@10"] == pytest.approx(evaluate(labelled)["ndcg@10"])


def test_lists_that_name_almost_no_known_item_are_refused(split):
    indices = LISTS.with_columns(item_id=pl.col("item_id") * 1000 + 3)
    with pytest.raises(InputError, match=r"almost no known item.*'1003'.*truth has '0'"):
        split.evaluate(indices)
    deep = pl.DataFrame({"user_id": 1, "item_id": range(1000), "rank": range(1, 1001)})
    assert evaluate(deep, {1: [0]})["ndcg@10"] == 1


def test_a_diff_adds_up_by_item(split):
    diff = Split(TRUTH, seen=SEEN, keep_seen=True, catalogue=ITEMS).diff(LISTS, "repeat")
    assert diff.items["difference"].sum() == pytest.approx(diff.segments["difference"][0])
    assert {"all", "familiarity=new", "familiarity=repeat"} <= set(diff.segments["segment"])
    assert diff.users["difference"][0] > 0 > diff.users["difference"][-1]
    assert "leads on items that users had before" in repr(diff)


def test_a_users_metric_is_prepared_anew_for_each_call():
    power = [1]

    class Powered(Cg):
        name = "powered"

        def item_gain(self):
            return pl.col("grade") ** power[0]

    split = Split({"ann": {"a": 3}})
    assert split.evaluate({"ann": ["a"]}, ["powered@1"])["powered@1"] == 3
    power[0] = 2
    assert split.evaluate({"ann": ["a"]}, ["powered@1"])["powered@1"] == 9


def test_a_result_that_is_dropped_frees_its_lists_at_once():
    result = evaluate({"ann": ["a"]}, {"ann": ["a"]})
    assert result["ndcg@10"] == 1
    scoring = weakref.ref(result._comparison._scoring)
    del result
    assert scoring() is None
