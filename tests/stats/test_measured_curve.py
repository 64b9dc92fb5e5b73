"""The position curve that shuffled requests measure, and its error."""

import numpy as np
import polars as pl
import pytest

from eval_core import InputError, estimate_reward
from eval_core.simulation.reordered_log import reordered_log
from eval_core.stats.curve_errors import GROUPS, groups_of

APPEAL = (0.2, 0.6)
LOG = reordered_log(1, APPEAL, shuffled=0.4, users=6_000)
SHOWN, NEW = LOG.impressions, LOG.lists["new"]
TRUE_CURVE = (1 / np.arange(1, 11)).tolist()


def mean_rewards(shown):
    return (
        shown.filter("shuffled")
        .group_by("position")
        .agg(pl.mean("reward"))
        .sort("position")["reward"]
        .to_numpy()
    )


def by_definition(shown):
    theta = mean_rewards(shown)
    rows = shown.join(NEW, ["user_id", "item_id"])
    weights = theta[rows["rank"] - 1] / theta[rows["position"] - 1]
    return rows["reward"].to_numpy() @ weights / shown["request_id"].n_unique()


def test_the_curve_is_the_mean_reward_by_position_and_the_estimate_uses_it():
    estimate = estimate_reward(NEW, SHOWN)
    rewards = mean_rewards(SHOWN)
    assert (estimate.curve, estimate.curve_fault, estimate.curve_advice, estimate.curve_low) == (
        "measured",
        None,
        None,
        None,
    )
    assert estimate.position_curve["value"].to_numpy() == pytest.approx(rewards / rewards[0])
    assert estimate.value == pytest.approx(by_definition(SHOWN))


def test_the_errors_are_those_of_leaving_out_each_group_of_users():
    group = groups_of(SHOWN["user_id"])
    rests = [SHOWN.filter(group != left_out) for left_out in range(GROUPS)]
    estimate = estimate_reward(NEW, SHOWN)

    def reach(replicates):
        return 1.984 * np.std(replicates) * np.sqrt(GROUPS - 1)

    assert estimate.high - estimate.value == pytest.approx(reach(list(map(by_definition, rests))), rel=0.02)
    last = estimate.position_curve.row(-1, named=True)
    logarithms = [np.log(rewards[-1] / rewards[0]) for rewards in map(mean_rewards, rests)]
    assert np.log(last["ci_high"] / last["value"]) == pytest.approx(reach(logarithms), rel=0.02)


@pytest.mark.parametrize("exponent", [0, 1.5])
def test_intervals_cover_the_truth_where_those_of_a_known_curve_would_not(exponent):
    covered = as_if_known = 0
    for seed in range(40):
        log = reordered_log(exponent, (0.3, 0.9), shuffled=0.04 + 0.4 * exponent, users=3_500, seed=seed)
        estimate = estimate_reward(log.lists["new"], log.impressions)
        assert estimate.curve == "measured" or exponent
        covered += estimate.low <= log.true_reward["new"] <= estimate.high
        if not exponent:
            curve = estimate.position_curve["value"].to_list()
            known = estimate_reward(log.lists["new"], log.impressions, position_curve=curve)
            as_if_known += known.low <= log.true_reward["new"] <= known.high
    assert covered >= 35 > as_if_known + 10


def test_slates_are_compared_within_their_length():
    """Short slates earn five times as much, which must not make the top look more looked at."""
    is_short = pl.col("user_id") % 2 == 0
    shown = SHOWN.filter(~is_short | (pl.col("position") <= 3))
    shown = shown.with_columns(pl.col("reward") * pl.when(is_short).then(5).otherwise(1))
    curve = estimate_reward(NEW, shown).position_curve
    among_long = mean_rewards(shown.filter(~is_short))
    assert curve["value"][3:].to_numpy() == pytest.approx(among_long[3:] / among_long[0])


def test_rows_logged_twice_flags_as_text_and_missing_flags_change_nothing():
    flags = pl.when("shuffled").then(pl.lit("True")).when(pl.col("user_id") % 2 == 0).then(pl.lit("no"))
    shown = pl.concat([SHOWN, SHOWN.head(20_000)]).with_columns(is_random=flags).drop("shuffled")
    estimate = estimate_reward(NEW, shown, columns={"shuffled": "is_random"})
    assert estimate.value == pytest.approx(by_definition(SHOWN))
    with pytest.raises(InputError, match=r"row 1: shuffled must be true or false.*shuffled = \"\""):
        estimate_reward(NEW, SHOWN.with_columns(shuffled=2))


@pytest.mark.parametrize("shuffled", [0, 0.03])
def test_with_too_little_traffic_other_curves_are_tried_and_the_advised_traffic_is_enough(shuffled):
    log = reordered_log(1, APPEAL[::-1], shuffled, users=6_000)
    estimate = estimate_reward(log.lists["new"], log.impressions)
    assert (estimate.curve, estimate.curve_low < estimate.curve_high) == ("default", True)
    enough = int(estimate.curve_advice.rpartition("About ")[2].split()[0].replace(",", ""))
    assert 25 / 0.04 <= enough < 3 * 25 / 0.04  # 4% of shuffled requests have a click at the last position
    more = reordered_log(1, APPEAL[::-1], enough / 6_000, users=6_000)
    assert estimate_reward(more.lists["new"], more.impressions).curve == "measured"


def test_a_declared_curve_is_used_unless_it_is_contradicted():
    rounded = np.round(TRUE_CURVE, 2).tolist()
    right = estimate_reward(NEW, SHOWN, position_curve=rounded)
    assert (right.curve, right.curve_fault) == ("declared", None)
    wrong = estimate_reward(NEW, SHOWN, position_curve=np.sqrt(TRUE_CURVE).tolist())
    assert (wrong.curve, wrong.value) == ("measured", pytest.approx(by_definition(SHOWN)))
    assert "contradict `position_curve`" in wrong.curve_fault
    scarce = estimate_reward(NEW, SHOWN.head(9_000), position_curve=[1] * 10)
    assert (scarce.curve, scarce.curve_fault is None) == ("default", False)


@pytest.mark.parametrize("flag", [~pl.col("shuffled"), pl.lit(True)], ids=["inverted", "always"])
def test_requests_that_are_not_really_shuffled_measure_nothing(flag):
    estimate = estimate_reward(NEW, SHOWN.with_columns(shuffled=flag))
    assert (estimate.curve, estimate.position_curve) == ("default", None)
    assert "not in a random order" in estimate.curve_fault


def test_a_flag_that_goes_wrong_late_in_a_long_log_is_noticed():
    shown = reordered_log(1, APPEAL, shuffled=0.5, users=50_000).impressions
    late = shown.with_columns(pl.col("shuffled") | (pl.col("request_id") > 44_000))
    assert "not in a random order" in estimate_reward(NEW, late).curve_fault


def test_one_random_order_for_each_user_is_still_random():
    again = [SHOWN.with_columns(pl.col("request_id") + 10_000 * visit) for visit in range(8)]
    assert estimate_reward(NEW, pl.concat(again).sort("user_id")).curve == "measured"


def test_positions_past_k_share_estimates_and_must_have_been_shuffled():
    few = SHOWN.head(12_000)
    estimate = estimate_reward(NEW, few, k=3)
    values = estimate.position_curve["value"]
    assert (estimate.curve, len(values)) == ("measured", 10)
    assert 4 < values.n_unique() < 10
    only_the_top = SHOWN.filter(~pl.col("shuffled") | (pl.col("position") <= 5))
    assert "only down to position 5" in estimate_reward(NEW, only_the_top, k=5).curve_advice
    assert "requests end at position 10. Lower `k`" in estimate_reward(NEW, SHOWN, k=12).curve_advice
