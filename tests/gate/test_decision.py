from collections import Counter

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from eval_core.configuration.gate import GateRules
from eval_core.gate.checks import Check
from eval_core.gate.decision import decide
from eval_core.gate.power import smallest_detectable_loss


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def values(rng, users, hit_rate=0.4):
    """Like NDCG: zero for most users."""
    return (rng.random(users) < hit_rate) * rng.random(users)


def retrained(rng, baseline, changed=0.25):
    return np.where(rng.random(len(baseline)) < changed, values(rng, len(baseline)), baseline)


def judge(candidate, baseline, *guards, margin=0.02, **given):
    users = len(candidate)
    usual = {"random": np.full(users, 0.002), "candidate_served": users, "baseline_served": users}
    return decide(Check("ndcg@10", candidate, baseline, margin), guards, rules=GateRules(), **usual | given)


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
    decisions = [judge(AT_THE_MARGIN[differences](rng, old), old) for old in baselines]
    verdicts = Counter(decision.verdict for decision in decisions)
    if users == 200:  # so few that a rare loss often touches nobody, and identical values pass by rule
        verdicts["pass"] -= sum(decision.checks[0].identical for decision in decisions)
    assert verdicts["pass"] <= 65
    assert verdicts["fail"] <= 65


def test_bounds_match_scipy(rng):
    baseline = values(rng, 500)
    candidate = retrained(rng, baseline)
    d = candidate - 0.98 * baseline
    (result,) = judge(candidate, baseline).checks
    loss, gain = (
        stats.ttest_1samp(d, 0, alternative="less"),
        stats.ttest_1samp([*d, -1], 0, alternative="greater"),
    )
    assert result.low == pytest.approx(gain.confidence_interval().low)
    assert (result.high, result.p_loss) == pytest.approx((loss.confidence_interval().high, loss.pvalue))


def test_a_tenth_lost_over_many_users_fails(rng):
    baseline = values(rng, 50_000)
    decision = judge(0.9 * retrained(rng, baseline), baseline)
    assert decision.verdict == "fail"
    assert "more than the 2% margin" in decision.reasons[0]


@pytest.mark.parametrize(("margin", "verdict"), [(0.02, "pass"), (0, "inconclusive")])
def test_identical_outputs_pass_given_a_margin(rng, margin, verdict):
    baseline = values(rng, 200)
    decision = judge(baseline * (1 - 1e-15), baseline, margin=margin)
    assert (decision.verdict, decision.users_needed) == (verdict, None)


def test_an_empty_output_fails(rng):
    assert judge(np.zeros(1_000), values(rng, 1_000), candidate_served=0).verdict == "fail"


def test_a_half_missing_output_fails_even_if_no_value_changes(rng):
    baseline = values(rng, 1_000)
    assert judge(baseline, baseline, candidate_served=500).verdict == "fail"


@pytest.mark.parametrize("popular", [False, True])
def test_a_leaked_output_is_invalid(rng, popular):
    assert judge(np.ones(1_000), values(rng, 1_000), baseline_is_popular=popular).verdict == "invalid"


@pytest.mark.parametrize(("popular", "verdict"), [(False, "invalid"), (True, "pass")])
def test_a_doubling_is_believed_only_over_popular(rng, popular, verdict):
    assert judge(values(rng, 1_000), values(rng, 1_000, 0.2), baseline_is_popular=popular).verdict == verdict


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
    guard = Check("ndcg@10 for cold users", np.full(users, value), np.full(users, 0.5), 0.02)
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


def test_the_users_asked_for_settle_it_four_times_in_five(rng):
    baseline = values(rng, 1_000)
    candidate = np.append(rng.permutation(baseline[:250]), baseline[250:])  # retrained, with the same mean
    decision = judge(candidate, baseline, margin=0.04)
    assert decision.verdict == "inconclusive"
    assert not decision.may_ship(GateRules())
    assert decision.may_ship(GateRules(ship_inconclusive=True))
    redrawn = rng.integers(1_000, size=(300, decision.users_needed))
    passed = [judge(candidate[users], baseline[users], margin=0.04).verdict == "pass" for users in redrawn]
    assert np.mean(passed) == pytest.approx(0.8, abs=0.07)


def test_the_smallest_detectable_loss_is_passed_four_times_in_five(rng):
    baseline = values(rng, 4_000)
    margin = smallest_detectable_loss(baseline, retrained(rng, baseline))
    baselines = (values(rng, 4_000) for _ in range(300))
    passed = [judge(retrained(rng, old), old, margin=margin).verdict == "pass" for old in baselines]
    assert np.mean(passed) == pytest.approx(0.8, abs=0.07)


def test_a_model_without_hits_supports_no_margin():
    assert smallest_detectable_loss(np.zeros(1_000), np.zeros(1_000)) is None


def test_a_guard_has_the_gates_margin_unless_it_names_one():
    rules = GateRules.model_validate({"margin": 0.03, "guards": ["map@10", {"metric": "mrr", "margin": 0}]})
    assert [rules.margin_of(guard) for guard in rules.guards] == [0.03, 0]


def test_a_misspelt_key_of_a_guard_is_refused():
    with pytest.raises(ValidationError, match="Did you mean 'segment'"):
        GateRules.model_validate({"guards": [{"metric": "mrr", "segmnt": "activity=cold"}]})
