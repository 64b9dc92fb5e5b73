import numpy as np
import polars as pl
import pytest

from eval_core.configuration.gate_rules import GateRules
from eval_core.gate.checks import Check
from eval_core.gate.decision import decide
from eval_core.results.answer import find_answer
from eval_core.results.gaps import Gap, clear_winner, reward_gaps
from eval_core.results.view import Frames, Results
from eval_core.stats.exposure import REWARD
from eval_core.stats.intervals import Moments


def gap(model, versus, value, other, reach, evidence="ndcg@10"):
    low = value - other - reach
    high = value - other + reach
    return Gap(evidence, model, versus, value, other, low, high, clear_winner(model, versus, low, high))


CLEAR = [
    gap("a", "b", 0.3, 0.2, 0.01),
    gap("popular", "a", 0.1, 0.3, 0.01),
    gap("b", "popular", 0.2, 0.1, 0.01),
]
ORDER = ["a", "b", "popular"]


def test_a_clear_lead():
    found = find_answer(ORDER, CLEAR, {}, ["popular"])
    assert (found.model, found.is_sure, found.next_step) == ("a", True, None)
    assert (
        str(found)
        == "a is best: its ndcg@10 is 0.3000, 50.0% above that of b (95% interval +45.0% to +55.0%)."
    )


def test_a_clear_reward_decides():
    found = find_answer(ORDER, [gap("a", "b", 0.4, 0.6, 0.1, REWARD), *CLEAR], {}, ["popular"])
    assert (found.model, found.gap.evidence, found.is_sure) == ("b", REWARD, True)


def test_an_unclear_reward_that_agrees_leaves_it_to_the_metric():
    found = find_answer(ORDER, [gap("a", "b", 0.6, 0.4, 0.3, REWARD), *CLEAR], {}, ["popular"])
    assert (found.model, found.gap.evidence, found.is_sure) == ("a", "ndcg@10", True)


@pytest.mark.parametrize("baselines", [["popular"], ["a", "popular"]])
def test_an_unclear_reward_that_disagrees_leaves_neither_best(baselines):
    found = find_answer(ORDER, [gap("a", "b", 0.4, 0.6, 0.3, REWARD), *CLEAR], {}, baselines)
    assert (found.model, found.is_sure, found.headline) == (
        None,
        False,
        "Neither a nor b can be called best.",
    )
    assert "The reward favours b, though that may be noise" in str(found)
    assert "windows would show whether b beats a" in found.next_step


@pytest.mark.parametrize(
    ("difference", "curves", "best"),
    [
        (-0.2, (None, None), "b"),
        (-0.2, (-0.3, 0.0), "b"),
        (-0.2, (-0.3, 0.1), None),
        (0.2, (0.0, 0.3), "a"),
        (0.2, (-0.1, 0.3), None),
    ],
)
def test_a_reward_that_another_curve_reverses_decides_nothing(difference, curves, best):
    rows = [
        ("a", None, 0.5 + difference, 0.0, 1.0, None, None),
        ("b", None, 0.5, 0.0, 1.0, None, None),
        ("a", "b", difference, difference - 0.1, difference + 0.1, *curves),
    ]
    columns = ["model", "versus", "value", "low", "high", "curve_low", "curve_high"]
    found = find_answer(
        ORDER, [*reward_gaps(dict(zip(columns, row, strict=True)) for row in rows), *CLEAR], {}, ["popular"]
    )
    assert (found.model, "`position_curve`" in str(found)) == (best, best is None)


@pytest.mark.parametrize(
    ("value", "words"), [(0.21, "about 9 windows"), (0.2001, "too close for a backtest")]
)
def test_an_unclear_lead_says_what_to_do(value, words):
    found = find_answer(["a", "b"], [gap("a", "b", value, 0.2, 0.02)], {})
    assert (found.is_sure, words in found.next_step) == (False, True)


def test_a_suspect_is_never_the_answer():
    found = find_answer(ORDER, CLEAR, {"a": "a may have leaked."}, ["popular"])
    assert (found.model, found.is_sure, found.details) == ("b", False, ("a may have leaked.",))


def test_a_baseline_that_wins_is_set_beside_the_best_model():
    assert find_answer(ORDER, CLEAR, {}, ["a", "b"]).headline.startswith(
        "No model beats a: its ndcg@10 is 0.3000, 200.0%"
    )


def test_from_tables_it_ignores_sampled_results_and_segments():
    rows = [
        ("a", "full", "all", 0.3),
        ("b", "full", "all", 0.2),
        ("b", "uniform:9", "all", 0.9),
        ("b", "full", "x", 1.0),
    ]
    metrics = pl.DataFrame(rows, ["model", "candidates", "segment", "value"], orient="row")
    pair = {
        "model": "b",
        "versus": "a",
        "candidates": "full",
        "ci_low": -0.11,
        "ci_high": -0.09,
        "winner": "a",
    }
    tables = {"metrics": metrics, "comparisons": pl.DataFrame([pair])}
    source = Frames({name: rows.with_columns(metric=pl.lit("ndcg@10")) for name, rows in tables.items()})
    assert str(Results(source, "ndcg@10", models=["a", "b"]).answer) == str(find_answer(ORDER, CLEAR, {}))


def test_the_gate_never_contradicts_a_sure_answer():
    """It does not fail the winner, and passes the loser only on the same evidence or within the margin."""
    rng = np.random.default_rng(0)
    users = 400
    verdicts = set()
    for _ in range(300):
        logged = dict(zip("ab", rng.random((2, users)) * rng.uniform(0.8, 1, (2, 1)), strict=True))
        earned = dict(zip("ab", rng.exponential(rng.uniform(1, 1.3, (2, 1)), (2, users)), strict=True))
        gaps = []
        for evidence, values in (("ndcg@10", logged), (REWARD, earned)):
            low, high = Moments.of(values["a"] - values["b"]).interval()
            gaps.append(
                gap("a", "b", values["a"].mean(), values["b"].mean(), (high - low).item() / 2, evidence)
            )
        found = find_answer(sorted(logged, key=lambda name: -logged[name].mean()), gaps, {})
        for new, old in ("ab", "ba") if found.is_sure else ():
            reward = Check(REWARD, earned[new], earned[old], 0.0, is_share=False)
            main = Check("ndcg@10", logged[new], logged[old], 0.0, reward=reward)
            verdict = decide(main, rules=GateRules(), random=np.zeros(users)).verdict
            verdicts.add((new == found.model, verdict))
    assert verdicts - {(True, "inconclusive"), (False, "inconclusive")} == {(True, "pass"), (False, "fail")}


def test_the_order_follows_clear_rewards_and_then_the_metric():
    found = find_answer(ORDER, [gap("a", "b", 0.4, 0.6, 0.1, REWARD), *CLEAR], {}, ["popular"])
    assert found.order == ("b", "a", "popular")
    assert [(lead.model, lead.versus, lead.evidence) for lead in found.leads] == [
        ("b", "a", REWARD),
        ("b", "popular", "ndcg@10"),
    ]


def test_a_disputed_lead_is_not_listed_as_clear():
    found = find_answer(ORDER, [gap("a", "b", 0.4, 0.6, 0.3, REWARD), *CLEAR], {}, ["popular"])
    assert [(lead.evidence, lead.winner) for lead in found.leads] == [(REWARD, None), ("ndcg@10", "a")]


def test_suspects_come_last_and_share_one_sentence():
    found = find_answer(ORDER, CLEAR, {"a": "a may have leaked.", "b": "b too."}, ["popular"])
    assert (found.order, found.details) == (
        ("popular", "a", "b"),
        ("a may have leaked. The same goes for b.",),
    )


def test_the_closest_rival_is_cited_also_where_lower_is_better():
    losses = {"a": 0.3, "b": 0.4, "c": 0.9}
    gaps = [
        Gap("log_loss", model, versus, losses[model], losses[versus], -0.7, -0.05, model)
        for model, versus in (("a", "b"), ("a", "c"), ("b", "c"))
    ]
    assert find_answer(list(losses), gaps, {}).gap.versus == "b"


def test_an_interval_of_a_change_stays_within_what_a_share_can_be():
    assert gap("a", "b", 0.5, 0.25, 3.05).change_interval == (-1.0, 3.0)
