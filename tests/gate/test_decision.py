from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from benchmarks.gate import curves
from eval_core.configuration.gate_rules import GateRules
from eval_core.gate.checks import Check
from eval_core.gate.decision import decide
from eval_core.gate.power import advise, smallest_detectable_loss
from eval_core.gate.validity import Served
from eval_core.stats.leaks import Leak


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def values(rng, users, hit_rate=0.4):
    """Like NDCG: zero for most users."""
    return (rng.random(users) < hit_rate) * rng.random(users)


def retrained(rng, baseline, changed=0.25):
    return np.where(rng.random(len(baseline)) < changed, values(rng, len(baseline)), baseline)


def judge(candidate, baseline, *guards, margin=0.02, candidate_served=None, of_check=None, **given):
    users = len(candidate)
    check = Check("ndcg@10", candidate, baseline, margin, **of_check or {})
    usual = {"random": 0.002 * check.requests, "served": [Served(candidate_served or users, users)]}
    return decide(check, guards, rules=GateRules(), **usual | given)


AT_THE_MARGIN = {
    "dense": lambda rng, baseline: 0.98 * values(rng, len(baseline)),
    "sparse": lambda rng, baseline: np.where(
        rng.random(len(baseline)) < 0.05, 0.6 * values(rng, len(baseline)), baseline
    ),
    "rare large losses": lambda rng, baseline: baseline * (rng.random(len(baseline)) >= 0.02),
}


@pytest.mark.parametrize("users", [200, 1_000, 5_000])
@pytest.mark.parametrize("differences", AT_THE_MARGIN)
def test_a_candidate_at_the_margin_rarely_passes(rng, differences, users):
    baselines = (values(rng, users) for _ in range(1_000))
    verdicts = Counter(judge(AT_THE_MARGIN[differences](rng, old), old).verdict for old in baselines)
    assert verdicts["pass"] <= 65
    assert verdicts["fail"] <= 65


def test_bounds_match_scipy(rng):
    baseline = values(rng, 500)
    candidate = retrained(rng, baseline)
    d = candidate - 0.98 * baseline
    (result,) = judge(candidate, baseline).checks
    loss = stats.ttest_1samp(d, 0, alternative="less")
    gain = stats.ttest_1samp([*d, -1], 0, alternative="greater")
    assert result.low == pytest.approx(gain.confidence_interval().low)
    assert (result.high, result.p_loss) == pytest.approx((loss.confidence_interval().high, loss.pvalue))


def test_a_tenth_lost_over_many_users_fails(rng):
    baseline = values(rng, 50_000)
    decision = judge(0.9 * retrained(rng, baseline), baseline)
    assert decision.verdict == "fail"
    assert "clearly a loss of over 2%" in decision.reasons[0]


@pytest.mark.parametrize(("margin", "verdict"), [(0.02, "pass"), (0, "inconclusive")])
def test_identical_outputs_pass_given_a_margin(rng, margin, verdict):
    baseline = values(rng, 200)
    decision = judge(baseline * (1 - 1e-15), baseline, margin=margin, of_check={"same_lists": True})
    assert (decision.verdict, decision.windows_needed) == (verdict, None)


def test_an_empty_output_fails(rng):
    assert judge(np.zeros(1_000), values(rng, 1_000)).verdict == "fail"


def test_a_half_missing_output_fails_even_if_no_value_changes(rng):
    baseline = values(rng, 1_000)
    assert judge(baseline, baseline, candidate_served=500).verdict == "fail"


@pytest.mark.parametrize("popular", [False, True])
def test_a_leaked_output_is_invalid(rng, popular):
    assert judge(np.ones(1_000), values(rng, 1_000), perfect=1.0 if popular else None).verdict == "invalid"


@pytest.mark.parametrize(("popular", "verdict"), [(False, "invalid"), (True, "pass")])
def test_a_doubling_is_believed_only_over_popular(rng, popular, verdict):
    assert (
        judge(values(rng, 1_000), values(rng, 1_000, 0.2), perfect=1.0 if popular else None).verdict
        == verdict
    )


def test_two_broken_models_never_pass(rng):
    chance = np.full(5_000, 0.002)
    for broken in [0 * chance, chance, 1.05 * chance, *(values(rng, 5_000, 0.004) for _ in range(300))]:
        assert judge(broken, broken).verdict == "invalid"


@pytest.mark.parametrize("bad", [np.nan, np.inf, -0.1, 1.5])
def test_a_value_that_is_no_share_is_invalid(rng, bad):
    good = values(rng, 1_000)
    spoilt = np.append(good[:-1], bad)
    guard = Check("recall@20", spoilt, spoilt, 0.02)
    decisions = (
        judge(spoilt, good),
        judge(good, spoilt),
        judge(good, good, guard),
        judge(good, good, random=spoilt),
    )
    assert {decision.verdict for decision in decisions} == {"invalid"}


@pytest.mark.parametrize("users", [0, 1, 199])
def test_too_few_users_are_invalid(users):
    assert judge(np.full(users, 0.5), np.full(users, 0.5)).verdict == "invalid"


@pytest.mark.parametrize(
    ("users", "value", "verdict"),
    [
        (0, 0.5, "invalid"),
        (2, 0.4, "inconclusive"),
        (50, 0.0, "fail"),
        (50, 0.5, "pass"),
        (50, 0.9, "inconclusive"),
        (500, 0.9, "pass"),
        (500, 0.4, "fail"),
    ],
)
def test_a_guard_on_a_segment(rng, users, value, verdict):
    baseline = values(rng, 1_000)
    guard = Check("ndcg@10 for cold users", np.full(users, value), np.full(users, 0.5), 0.02, same_lists=True)
    assert judge(baseline, baseline, guard).verdict == verdict


def test_many_guards_raise_no_more_false_alarms(rng):
    baseline = values(rng, 500)

    def verdict():
        guards = [Check("guard", 0.98 * values(rng, 500), values(rng, 500), 0.02) for _ in range(8)]
        return judge(baseline, baseline, *guards).verdict

    assert Counter(verdict() for _ in range(300))["fail"] <= 24


@pytest.mark.parametrize(("scale", "verdict"), [(1, "pass"), (1.1, "fail"), (0, "invalid")])
def test_the_reference_catches_losses_that_added_up(rng, scale, verdict):
    model = 0.9 * values(rng, 1_000)
    assert judge(model, model, reference=Check("pinned", model, scale * model, 0.02)).verdict == verdict


def test_the_windows_asked_for_settle_it_four_times_in_five(rng):
    baseline = values(rng, 1_000)
    candidate = np.append(rng.permutation(baseline[:250]), baseline[250:])  # retrained, with the same mean
    decision = judge(candidate, baseline, margin=0.04)
    assert decision.verdict == "inconclusive"
    assert not decision.may_ship(GateRules())
    assert decision.may_ship(GateRules(ship_inconclusive=True))
    redrawn = rng.integers(1_000, size=(300, 1_000 * decision.windows_needed))
    passed = [judge(candidate[users], baseline[users], margin=0.04).verdict == "pass" for users in redrawn]
    assert 0.75 < np.mean(passed) < 0.92  # rounded up to whole windows


def test_the_smallest_detectable_loss_is_passed_four_times_in_five(rng):
    baseline = values(rng, 4_000)
    margin = smallest_detectable_loss(baseline)
    baselines = (values(rng, 4_000) for _ in range(300))
    passed = [judge(retrained(rng, old), old, margin=margin).verdict == "pass" for old in baselines]
    assert np.mean(passed) == pytest.approx(0.8, abs=0.07)


def test_a_model_without_hits_supports_no_margin():
    assert smallest_detectable_loss(np.zeros(1_000)) is None


def test_a_guard_has_the_gates_margin_unless_it_names_one():
    rules = GateRules.model_validate({"margin": 0.03, "guards": ["map@10", {"metric": "mrr", "margin": 0}]})
    assert [rules.margin_of(guard) for guard in rules.guards] == [0.03, 0]


def test_a_misspelt_key_of_a_guard_is_refused():
    with pytest.raises(ValidationError, match="Did you mean 'segment'"):
        GateRules.model_validate({"guards": [{"metric": "mrr", "segmnt": "activity=cold"}]})


def test_equal_values_from_other_lists_are_no_shortcut(rng):
    baseline = values(rng, 200)
    assert judge(baseline, baseline).verdict == "inconclusive"


def test_repeating_each_users_window_adds_no_certainty(rng):
    baseline = values(rng, 500)
    candidate = retrained(rng, baseline)
    (once,) = judge(candidate, baseline).checks
    (pooled,) = judge(8 * candidate, 8 * baseline, of_check={"weights": np.full(500, 8.0)}).checks
    assert (pooled.low, pooled.high, pooled.candidate) == pytest.approx((once.low, once.high, once.candidate))


def test_a_weighted_bound_is_the_clustered_one(rng):
    requests = rng.integers(1, 9, 300).astype(float)
    candidate, baseline = (requests * values(rng, 300) for _ in range(2))
    (result,) = judge(candidate, baseline, of_check={"weights": requests}).checks
    d = candidate - 0.98 * baseline
    mean = d.sum() / requests.sum()
    error = np.sqrt(300 / 299 * np.square(d - mean * requests).sum()) / requests.sum()
    assert result.high == pytest.approx(mean + stats.t.ppf(0.95, 299) * error)


def by_reward(rng, users, logged, earned):
    baseline = values(rng, users)
    reward = rng.exponential(size=users)
    candidate_reward = earned * np.where(rng.random(users) < 0.3, rng.exponential(size=users), reward)
    check = Check("reward", candidate_reward, reward, 0.02, is_share=False)
    return logged * retrained(rng, baseline), baseline, {"reward": check}


@pytest.mark.parametrize(
    ("logged", "earned", "verdict", "evidence"),
    [(0.7, 1.6, "pass", "reward"), (1, 0.6, "fail", "reward"), (0.7, 0.99, "fail", "ndcg@10")],
)
def test_a_clear_reward_decides(rng, logged, earned, verdict, evidence):
    candidate, baseline, _ = by_reward(rng, 1_000, logged, earned)
    rewards = rng.exponential(size=1_000)
    reward = {"reward": Check("reward", earned * rng.permutation(rewards), rewards, 0.02, is_share=False)}
    decision = judge(candidate, baseline, of_check=reward)
    assert (decision.verdict, decision.checks[0].label) == (verdict, evidence)


def test_a_guard_binds_though_the_reward_passes(rng):
    candidate, baseline, reward = by_reward(rng, 1_000, 0.7, 1.6)
    assert (
        judge(candidate, baseline, Check("guard", candidate, baseline, 0.02), of_check=reward).verdict
        == "fail"
    )


def test_two_kinds_of_evidence_share_the_error_rate(rng):
    cases = (by_reward(rng, 3_000, 0.98, 0.98) for _ in range(500))
    assert sum(judge(new, old, of_check=reward).verdict == "pass" for new, old, reward in cases) <= 30


@pytest.mark.parametrize("scale", [0.7, 1.2])
def test_a_suspected_leak_is_inconclusive_and_never_ships(rng, scale):
    baseline = 0.8 * values(rng, 1_000)
    decision = judge(scale * baseline, baseline, leaks={"The candidate": Leak(True, 9.0, 3.0, 2, ())})
    assert (decision.verdict, decision.may_ship(GateRules(ship_inconclusive=True))) == ("inconclusive", False)
    assert "first 2 days" in decision.reasons[0]


def test_a_candidate_on_the_margin_is_promised_no_windows(rng):
    baseline = values(rng, 1_000)
    decision = judge(0.9801 * rng.permutation(baseline), baseline)
    assert (decision.windows_needed, decision.margin_supported > 0.1) == (None, True)


def test_advice_widens_the_margin_only_when_the_windows_run_out(rng):
    baseline = values(rng, 4_000)
    ample, short = (advise(baseline, None, 0.02, windows) for windows in (30, 2))
    assert (ample.margin, ample.windows > 2, short.margin > 0.02, short.windows) == (0.02, True, True, 2)


@pytest.mark.parametrize("seed", range(20))
def test_the_advised_margin_is_the_smallest_that_passes(seed):
    rng = np.random.default_rng(seed)
    baseline = values(rng, 600)
    candidate = np.append(rng.permutation(baseline[:300]), baseline[300:]) * rng.uniform(0.95, 1)
    decision = judge(candidate, baseline)
    advised = decision.margin_supported
    looks_good_enough = candidate.mean() >= 0.98 * baseline.mean()
    assert (f"(--margin {advised:g})" in " ".join(decision.reasons)) == looks_good_enough
    assert judge(candidate, baseline, margin=advised).verdict == "pass"
    assert judge(candidate, baseline, margin=advised - 0.005).verdict == "inconclusive"


@pytest.mark.parametrize("is_fixed", [False, True])
def test_no_margin_is_advised_that_a_guard_would_not_follow(rng, is_fixed):
    baseline = values(rng, 600)
    guard = Check("guard", rng.permutation(baseline), baseline, 0.02, has_fixed_margin=is_fixed)
    decision = judge(1.2 * baseline.clip(0, 0.8), baseline, guard)
    assert (decision.verdict, decision.margin_supported is None) == ("inconclusive", is_fixed)


def test_the_bounds_of_the_change_hold_it(rng):
    baseline = values(rng, 5_000)
    candidate = retrained(rng, baseline)
    (result,) = judge(candidate, baseline, margin=0).checks
    high = stats.ttest_rel(candidate, baseline, alternative="less").confidence_interval().high
    assert result.change_low < result.change < result.change_high == pytest.approx(high / baseline.mean())


def under_curves(rng, default, *others, noise=0.0):
    """A reward that gains so much under the default curve, and under each other curve, the last with noise."""
    reward = rng.exponential(size=4_000)
    check = Check("reward", (1 + default) * reward, reward, 0.02, is_share=False)
    errors = [0] * (len(others) - 1) + [noise * np.resize([1, -1], 4_000)]
    curves = [
        replace(check, candidate=(1 + gain) * reward + error)
        for gain, error in zip(others, errors, strict=True)
    ]
    return {"reward": replace(check, curves=tuple(curves))}


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [
        ((0.2, 0.0, 0.4), "pass"),
        ((0.2, -0.1, 0.4), "inconclusive"),
        ((-0.2, -0.1, -0.4), "fail"),
        ((-0.2, -0.4, 0.3), "inconclusive"),
    ],
)
@pytest.mark.parametrize("logged", [0.7, 1.0, 1.2])
def test_a_reward_decides_only_if_every_curve_agrees(rng, gains, verdict, logged):
    baseline = 0.8 * values(rng, 4_000)
    decision = judge(logged * baseline, baseline, of_check=under_curves(rng, *gains))
    assert decision.verdict == verdict
    assert ("`position_curve`" in decision.reasons[-1]) == (verdict == "inconclusive")
    assert decision.may_ship(GateRules(ship_inconclusive=True)) == (verdict == "pass")


@pytest.mark.parametrize(
    ("logged", "verdict", "evidence"), [(0.7, "inconclusive", "reward"), (1, "pass", "ndcg@10")]
)
def test_a_reward_that_is_noise_under_another_curve_passes_nothing(rng, logged, verdict, evidence):
    baseline = values(rng, 4_000)
    decision = judge(logged * baseline, baseline, of_check=under_curves(rng, 0.2, 0.0, -0.01, noise=2))
    assert (decision.verdict, decision.checks[0].label) == (verdict, evidence)


def test_a_subset_that_loses_under_the_default_curve_alone_neither_fails_nor_passes(rng):
    baseline = values(rng, 4_000)
    subset = under_curves(rng, -0.2, 0.1)["reward"]
    reward = replace(under_curves(rng, 0.2, 0.1)["reward"], subsets=(subset,))
    assert judge(baseline, baseline, of_check={"reward": reward}).verdict == "inconclusive"


@pytest.mark.parametrize(("earned", "is_mentioned"), [(0.97, True), (1.01, False)])
def test_the_verdict_mentions_an_unclear_reward_that_disagrees(rng, earned, is_mentioned):
    baseline = 0.8 * values(rng, 1_000)
    rewards = rng.exponential(size=1_000)
    reward = Check("reward", earned * rng.permutation(rewards), rewards, 0.02, is_share=False)
    decision = judge(1.2 * baseline, baseline, of_check={"reward": reward})
    assert (decision.verdict, "points the other way" in decision.reasons[-1]) == ("pass", is_mentioned)


def test_a_recipes_step_and_large_gain_are_shown_and_hold_nothing_back(rng):
    baseline = 0.5 * values(rng, 1_000)
    step = Leak(True, 9.0, 3.0, 2, (), is_recipe=True)
    decision = judge(1.72 * baseline, baseline, leaks={"The candidate": step}, could_leak=False)
    assert (decision.verdict, decision.leaks) == ("pass", {})
    assert ["not a leak unless" in reason for reason in decision.reasons] == [False, True, True]


def test_users_left_out_for_one_ranking_are_counted_and_random_is_not_blamed(rng):
    baseline = values(rng, 1_000)
    [reason] = judge(np.append(baseline[3:], [np.nan] * 3), baseline).reasons
    assert reason.startswith("ndcg@10 has a value from one model and none from another for 3 of the users")


@pytest.mark.parametrize(("exponent", "candidate_is_served"), [(0, False), (1.5, True)])
def test_a_candidate_at_the_margin_rarely_passes_under_the_flattest_or_steepest_curve(
    exponent, candidate_is_served
):
    assert float(curves.pass_rate(exponent, candidate_is_served, users=3_000, repeats=300).rstrip("%")) <= 6
