"""A run has the same findings in memory, in its folder and in the published tables, and every output tells them."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

from eval_core import Split, compare, evaluate
from eval_core.configuration.gate_rules import GateRules
from eval_core.gate.checks import Check
from eval_core.gate.decision import decide
from eval_core.report.published_rows import read_published
from eval_core.results.findings import NotAboveRandom
from eval_core.results.noticing import reversals
from eval_core.results.view import Results
from tests.support import tastes
from tests.support.project import nightrank
from tests.support.report import DATE, Page, shop

TRUTH = {"ann": ["a"], "bo": ["b"], "cy": ["c"], "di": ["a"]}
SEEN = {user: ["d"] for user in TRUTH}


def kinds(findings):
    return [(finding.kind, finding.model) for finding in findings]


def test_the_three_sources_and_the_outputs_agree(folder):
    shop(folder, {"thin": 40, "broken": 0})
    name = f"0/{DATE}.parquet"
    folder.write(name, pl.read_parquet(folder.path / name).head(30))
    [run] = folder.run(DATE).runs
    stored = Results.of_run(run.facts, run).findings
    assert kinds(stored) == [("not_above_random", "broken"), ("users_without_list", "thin")]
    assert (stored[1].count, stored[1].out_of) == (10, 40)
    assert read_published(folder.warehouse, None).runs[0].results.findings == stored

    compared = Split.from_configuration(folder.config, DATE).compare()
    assert list(map(str, compared.findings)) == list(map(str, stored))
    as_text = folder.command("run", "--date", DATE, "--no-prefect")
    as_json = folder.command("run", "--date", DATE, "--no-prefect", "--json")
    assert json.loads(as_json.stdout)
    for sentence in map(str, stored):
        for output in (repr(compared), compared._repr_html_(), as_text.stdout, as_json.stderr):
            assert sentence in output


def test_python_tells_of_an_incomplete_window(folder):
    shop(folder, {"mine": 36}, days=1)
    folder.configure(folder.config.read_text().replace("1d", "2d"))
    with pytest.warns(UserWarning, match="incomplete"):
        result = Split.from_configuration(folder.config, DATE).evaluate("mine")
    assert "Provisional: the window is incomplete, as the log ends on 2024-03-10." in repr(result)


def test_python_tells_of_a_leak_even_in_a_model_named_like_a_baseline(folder):
    split = Split.from_configuration(tastes.write(folder).config, tastes.DATE)
    first_days = tastes.events().filter(pl.col("time").is_between(pl.date(2025, 3, 30), pl.date(2025, 3, 31)))
    rows = pl.concat(
        [first_days.select("user_id", "item_id", rank=0), tastes.lists()], how="vertical_relaxed"
    )
    leaky = rows.group_by("user_id", "item_id").agg(score=-pl.col("rank").min())
    with pytest.warns(UserWarning, match="may have been trained"):
        compared = split.compare({"repeat": leaky, "honest": tastes.lists()}, sampled=())
    assert [model for kind, model in kinds(compared.findings) if kind == "suspected_leak"] == ["repeat"]
    assert "repeat may have been trained on the window's first 2 days" in repr(compared)
    assert not compared["honest"].baselines


def test_python_says_who_went_unserved_or_got_the_fallback():
    models = {"<thin>": {"ann": ["a"]}, "full": TRUTH}
    compared = compare(models, TRUTH, ["ndcg@10"], seen=SEEN)
    assert "<thin>: 3 scored users (75.0%) have no list and score 0." in repr(compared)
    assert "<li>&lt;thin&gt;: 3 scored users (75.0%) have no list" in compared["<thin>"]._repr_html_()
    assert not compared["full"].findings
    helped = evaluate(models["<thin>"], TRUTH, ["ndcg@10"], seen=SEEN, fallback="popular")
    assert [(finding.kind, finding.count) for finding in helped.findings] == [("users_on_fallback", 3)]


def test_a_result_shows_the_baselines_beside_it_and_no_other_model():
    compared = compare({"mine": TRUTH, "rival": TRUTH}, TRUTH, ["ndcg@10"], seen=SEEN, baselines=True)
    mine = compared["mine"]
    assert list(mine.baselines) == ["popular", "random"]
    # Three unseen items, of which one is relevant, in any order.
    assert mine.baselines["random"]["ndcg@10"] == pytest.approx(np.mean(1 / np.log2([2, 3, 4])))
    assert "popular" in repr(mine)
    assert "rival" not in repr(mine)
    assert list(evaluate(TRUTH, TRUTH, seen=SEEN, baselines=True).baselines) == ["popular", "random"]


def test_a_run_and_the_gate_agree_on_which_models_are_above_random():
    users = 300
    items = 10
    truth = {user: [user % items] for user in range(users)}
    hits = range(33, 72, 3)
    models = {
        str(number): {user: [(user + (user >= number)) % items] for user in range(users)} for number in hits
    }
    compared = compare(models, truth, ["precision@1"], baselines=["random"])
    flagged = {int(finding.model) for finding in compared.view.found(NotAboveRandom)}

    values = {number: (np.arange(users) < number).astype(float) for number in hits}
    p_values = {
        number: stats.ttest_1samp(values[number], 0.11, alternative="greater").pvalue for number in hits
    }
    assert flagged == {number for number in hits if p_values[number] >= 0.001}
    assert 0 < len(flagged) < len(hits)
    for number in hits:
        check = Check("precision@1", values[number], values[number], margin=0.02)
        decision = decide(check, rules=GateRules(), random=np.full(users, 0.1))
        assert any("not clearly above" in reason for reason in decision.reasons) == (number in flagged)


def test_a_night_tells_of_a_metric_without_a_value(folder):
    shop(folder, {"mine": 30})
    folder.write("items.csv", ["item_id,price,genre", *(f"0-{item},0,g{item % 2}" for item in range(20))])
    metrics = '"ndcg@10", "recall(weight=price)@10", "exposure(by=genre)@10"'
    folder.configure(
        folder.config.read_text().replace('"ndcg@10"', metrics) + '[items]\npath = "items.csv"\n'
    )
    printed = folder.command("run", "--date", DATE, "--no-prefect").stdout
    for output in (printed, Page(folder).notices):
        assert "recall(weight=price)@10 has no value." in output
        assert output.count("has no value") == 1


@pytest.mark.parametrize(("metric", "better"), [("ndcg@10", "a"), ("mean_rank", "b")])
def test_a_reversal_names_the_better_model_whichever_end_is_better(metric, better):
    rows = [("full", 1.0, False), ("uniform:9", -1.0, True)]
    comparisons = pl.DataFrame(rows, ["candidates", "difference", "reversed"], orient="row").with_columns(
        model=pl.lit("a"), versus=pl.lit("b"), metric=pl.lit(metric), winner=None
    )
    [reversal] = reversals(comparisons)
    assert reversal.model == better
    assert reversal.concerns("a")
    assert reversal.concerns("b")


@pytest.mark.parametrize(
    ("key", "sizes"), [("user_id", "2 users, 2 relevant"), ("qid", "2 requests, 2 relevant")]
)
def test_score_calls_no_query_a_user(folder, key, sizes):
    folder.write("scored.csv", [f"{key},label,score", "1,1,0.9", "1,0,0.2", "2,0,0.7", "2,1,0.4"])
    assert sizes in nightrank("score", folder.path / "scored.csv", "-m", "auc").stdout
