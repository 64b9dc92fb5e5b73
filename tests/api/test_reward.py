from dataclasses import astuple

import numpy as np
import polars as pl
import pytest

from eval_core import InputError, estimate_reward, evaluate
from eval_core.simulation.biased_log import biased_log

LOG = biased_log(randomised=0.3, users=4_000, items=40)
SHOWN, NEW = LOG.impressions, LOG.lists["new"]


def test_logged_ndcg_prefers_the_old_model_though_the_new_one_earns_more():
    log = biased_log(randomised=0.2)
    clicks = log.impressions.filter(pl.col("reward") > 0).select("user_id", "item_id")
    old, new = log.lists.values()
    assert evaluate(old, clicks)["ndcg@10"] > 1.5 * evaluate(new, clicks)["ndcg@10"]
    assert log.true_reward["old"] < log.true_reward["new"]
    assert estimate_reward(old, log.impressions).high < estimate_reward(new, log.impressions).low


def test_with_random_traffic_the_interval_covers_the_truth():
    logs = (biased_log(randomised=0.2, users=3_000, items=25, seed=seed) for seed in range(100))
    pairs = [(estimate_reward(log.lists["new"], log.impressions), log.true_reward["new"]) for log in logs]
    assert all(estimate.value is not None for estimate, _ in pairs)
    assert 90 <= sum(estimate.low <= truth <= estimate.high for estimate, truth in pairs) < 100


def test_without_random_traffic_there_are_only_bounds():
    log = biased_log(randomised=0, users=3_000)
    estimate = estimate_reward(log.lists["new"], log.impressions.drop("propensity"))
    assert estimate.value is None
    assert estimate.low < log.true_reward["new"] < estimate.high
    assert "at random" in estimate.advice


def test_the_logging_model_earns_what_was_logged():
    log = biased_log(randomised=0, users=60_000, items=12)  # more users than one batch holds
    estimate = estimate_reward(log.lists["old"], log.impressions)
    assert (estimate.value, estimate.support) == pytest.approx((log.impressions["reward"].sum() / 60_000, 1))


def test_few_rewards_give_no_value():
    estimate = estimate_reward(NEW, SHOWN.head(1_000))
    assert estimate.value is None
    assert "effective sample" in estimate.advice


def test_propensities_of_single_positions_give_no_value():
    estimate = estimate_reward(NEW, SHOWN.with_columns(pl.col("propensity") / 10))
    assert (estimate.value, estimate.low) == (None, 0)
    assert "any position" in estimate.advice


def test_one_user_gives_the_widest_bounds():
    estimate = estimate_reward(NEW, SHOWN.head(10).with_columns(reward=2), k=1)
    assert (estimate.value, estimate.low, estimate.high) == (None, 0, 2)


def test_files_scores_times_and_row_order_change_nothing(tmp_path):
    timed = SHOWN.with_columns(time=pl.from_epoch(pl.col("request_id") + 1_700_000_000)).drop("request_id")
    timed.sample(fraction=1, shuffle=True, seed=0).rename({"reward": "won"}).write_csv(tmp_path / "shown.csv")
    scored = NEW.select(pl.col("user_id", "item_id").cast(pl.String), score=-pl.col("rank")).reverse()
    estimate = estimate_reward(scored, tmp_path / "shown.csv", columns={"reward": "won"})
    assert astuple(estimate) == pytest.approx(astuple(estimate_reward(NEW, SHOWN)))


def test_an_item_shown_twice_counts_once():
    again = SHOWN.head(500).with_columns(pl.col("position") + 10, reward=pl.lit(1, pl.Int8))
    estimate = estimate_reward(NEW, pl.concat([again, SHOWN]))
    assert (estimate.value, estimate.repeated_rows) == pytest.approx((estimate_reward(NEW, SHOWN).value, 500))


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *(("propensity", value) for value in (0, 1.01, None)),
        *(("position", value) for value in (0, 1.5, 11)),
        *(("reward", value) for value in (-1, np.inf, np.nan)),
    ],
)
def test_a_bad_value_is_refused_with_its_line(tmp_path, column, value):
    spoilt = pl.when(pl.int_range(pl.len()) == 2).then(value).otherwise(column).alias(column)
    SHOWN.head(100).with_columns(spoilt).write_csv(tmp_path / "shown.csv")
    with pytest.raises(InputError, match=f"shown.csv.* 4: the {column}"):
        estimate_reward(NEW, tmp_path / "shown.csv", position_curve=[1] * 10)


@pytest.mark.parametrize(
    ("recs", "shown", "options", "cause"),
    [
        (NEW, SHOWN.drop("request_id"), {}, "no request id and no time"),
        (NEW, SHOWN.with_columns(reward=0), {}, "no reward above 0"),
        (NEW, SHOWN.clear(), {}, "impressions"),
        (NEW.with_columns(pl.col("user_id") + 10_000), SHOWN, {}, "share no user"),
        (NEW.with_columns(pl.col("item_id").cast(pl.String).str.zfill(4)), SHOWN, {}, "leading zeros"),
        (NEW, SHOWN, {"k": 0}, "k is 0"),
        (NEW, SHOWN, {"position_curve": [1, 0.5]}, "has 2 values"),
        (NEW, SHOWN, {"position_curve": [1, 0], "k": 2}, "above 0"),
    ],
)
def test_unusable_input_is_refused(recs, shown, options, cause):
    with pytest.raises(InputError, match=cause):
        estimate_reward(recs, shown, **options)
