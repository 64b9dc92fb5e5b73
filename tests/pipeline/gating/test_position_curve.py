"""Only a position curve that is declared or measured decides a verdict."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from eval_core import Backtest
from eval_core.simulation.reordered_log import reordered_log
from tests.support.report import Page
from tests.support.tastes import DATE, gate

USERS, SLOTS = 40_000, 10
CONFIG = f"""
[log]
path = "log.parquet"
[evaluation]
window = "1d"
metrics = ["ndcg@10"]
sampled = []
[models.old]
path = "old.parquet"
trained_until = {DATE}
[models.new]
path = "new.parquet"
trained_until = {DATE}
[impressions]
path = "shown.parquet"
"""


EXAMPLES = pytest.mark.parametrize(
    ("exponent", "appeal", "change", "verdict"),
    [(0.25, (0.12, 0.08), -0.043, "fail"), (1.4, (0.05, 0.16), 0.98, "pass")],
    ids=["a loss that looks like a gain", "a gain that looks like a loss"],
)


def write_days(folder, logs):
    """Write a day for each log, the last of which is DATE. `old` is served, and `new` reverses it."""
    rng = np.random.default_rng(0)
    days = []
    for back, log in enumerate(reversed(logs)):
        seconds = np.repeat(rng.integers(86_400, size=len(log.impressions) // SLOTS), SLOTS)
        time = np.datetime64(DATE, "us") + (seconds - 86_400 * back).astype("timedelta64[s]")
        days.append(log.impressions.with_columns(pl.col("request_id") + USERS * back, time=time))
    shown = pl.concat(days)
    clicks = shown.filter(reward=1).select("user_id", "item_id", "time")
    around = [
        clicks.with_columns(pl.col("user_id") + USERS, pl.col("time") + dt.timedelta(days=days))
        for days in (-len(logs), len(logs))
    ]
    folder.write("log.parquet", pl.concat([clicks, *around]))
    folder.write("shown.parquet", shown)
    for name, lists in logs[0].lists.items():
        folder.write(f"{name}.parquet", lists)
    return folder.configure(CONFIG)


@EXAMPLES
def test_an_unknown_curve_decides_nothing_and_a_declared_one_does(folder, exponent, appeal, change, verdict):
    log = reordered_log(exponent, appeal, shuffled=0)
    assert log.true_reward["new"] / log.true_reward["old"] - 1 == pytest.approx(change, abs=0.005)

    undeclared = gate(write_days(folder, [log]))
    assert (undeclared["verdict"], undeclared["status"]) == ("inconclusive", 4), undeclared["reasons"]
    assert undeclared["checks"][0]["change"] * change < 0
    assert "`position_curve`" in undeclared["reasons"][-1]
    printed = folder.command("run", "--no-prefect", "--date", DATE).stdout
    assert "Neither old nor new can be called best." in printed
    assert Page(folder).answer["title"] == "Neither old nor new can be called best"
    assert "shuffled requests in 28 days would measure it" in printed

    curve = (np.arange(1, SLOTS + 1) ** -exponent).tolist()
    declared = gate(folder.configure(f"{CONFIG}position_curve = {curve}"))
    assert declared["verdict"] == verdict
    assert declared["checks"][0]["change"] == pytest.approx(change, rel=0.25)


@EXAMPLES
def test_shuffled_requests_decide_rightly_also_against_a_wrong_declaration(
    folder, exponent, appeal, change, verdict
):
    write_days(folder, [reordered_log(exponent, appeal, shuffled=0.4)])
    measured = gate(folder)
    [reward] = [check for check in measured["checks"] if check["label"] == "estimated reward per request"]
    assert measured["verdict"] == verdict
    assert reward["change"] == pytest.approx(change, abs=reward["change_high"] - reward["change_low"])
    assert reward["change"] * change > 0

    default = (1 / np.log2(np.arange(2, SLOTS + 2))).tolist()
    folder.configure(f"{CONFIG}position_curve = {default}")
    printed = folder.command("gate", "new", "--baseline", "old", "--date", DATE).stdout
    assert printed.startswith(verdict.upper())
    assert "Shuffled requests contradict `position_curve`" in printed


def test_windows_pool_their_shuffled_requests_and_every_path_gives_one_interval(folder):
    """The first day has too few, so its curve is unknown. The later ones have enough between them."""
    logs = [reordered_log(0.5, (0.1, 0.3), shuffled=0.15, users=2_000, seed=seed) for seed in range(3)]
    write_days(folder, logs)
    folder.configure(
        CONFIG.replace(DATE, "2025-03-01").replace("sampled = []", 'sampled = []\nseen = "keep"')
    )
    dates = [dt.date.fromisoformat(DATE) - dt.timedelta(days=back) for back in (2, 1, 0)]
    night = folder.run(*dates)

    stored = folder.sql(
        "select distinct date, curve, position_curves.requests "
        "from exposure join position_curves using (date) order by date"
    )
    assert stored["curve"].to_list() == ["default", "measured", "measured"]
    shuffled = [log.impressions["shuffled"].sum() // SLOTS for log in logs]
    assert stored["requests"].to_list() == np.cumsum(shuffled).tolist()
    assert Page(folder).day["curve"]["measured"][0] == [1, 1, 1]

    backtest = Backtest.from_configuration(folder.config, DATE, windows=3)
    in_python = backtest.gate("new", "old").as_dict()["checks"]
    for check, expected in zip(in_python, gate(folder, "--windows", 3)["checks"], strict=True):
        assert check == pytest.approx(expected)
    pooled = backtest.compare().rewards
    assert_frame_equal(pooled, night.pooled.results.tables.table("exposure"))
    assert pooled.filter(windows=3)["curve_low"].is_not_null().to_list() == [True] * 3

    [of_last] = (
        Backtest.from_configuration(folder.config, DATE)
        .compare()
        .rewards.filter(model="old", versus="new")
        .to_dicts()
    )
    [of_night] = night.runs[-1].table("exposure").filter(model="old", versus="new").to_dicts()
    compared = ("value", "low", "high", "curve_low")
    assert {column: of_last[column] for column in compared} == pytest.approx(
        {column: of_night[column] for column in compared}
    )
    reward = Backtest.from_configuration(folder.config, DATE).gate("old", "new", margin=0).decision.checks[0]
    assert (reward.label, reward.high) == ("estimated reward per request", pytest.approx(of_night["high"]))


@pytest.mark.parametrize(
    ("users", "note"), [(0, "has no impressions"), (50, "no reward estimate on 2025-03-29")]
)
def test_a_window_without_an_estimate_does_not_hand_the_decision_to_the_logged_metric(folder, users, note):
    write_days(folder, [reordered_log(1, (0.2, 0.4), 0.3, users=4_000, seed=seed) for seed in range(2)])
    shown = pl.read_parquet(folder.path / "shown.parquet")
    folder.write("shown.parquet", shown.filter((pl.col("time").dt.day() != 29) | (pl.col("user_id") < users)))
    folder.configure(
        CONFIG.replace(DATE, "2025-03-01").replace("sampled = []", 'sampled = []\nseen = "keep"')
    )
    backtest = Backtest.from_configuration(folder.config, DATE, windows=2, find_leaks=False)
    answer = backtest.compare().answer
    assert (answer.gap.evidence, answer.model) == ("estimated reward per request", "new")
    assert (
        "The rewards of new and old are from only 1 window, as the other windows lack an estimate."
        in answer.details
    )

    verdict = backtest.gate("old", "new")
    assert verdict.decision.checks[0].change_low > 0  # The logged metric alone would pass it.
    assert (verdict.verdict, note in str(verdict)) == ("fail", True), verdict
    assert not backtest.gate("new", "old")
