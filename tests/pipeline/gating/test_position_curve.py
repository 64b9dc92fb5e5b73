"""A position curve that nobody declared decides no verdict."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from tests.support.tastes import DATE, gate

USERS, SLOTS, ITEMS = 40_000, 10, 500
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


def write_shop(folder, exponent, appeal):
    """`old` shows each user ten items, whose appeal is given by position. `new` reverses them."""
    rng = np.random.default_rng(0)
    user, slot = np.divmod(np.arange(USERS * SLOTS), SLOTS)
    looked_at = np.arange(1, SLOTS + 1) ** -exponent
    rows = pl.DataFrame({"user_id": user, "item_id": (user * SLOTS + slot) % ITEMS})
    seconds = rng.integers(86_400, size=USERS)[user].astype("timedelta64[s]")
    shown = rows.with_columns(
        position=slot + 1,
        reward=(rng.random(len(rows)) < (looked_at * appeal)[slot]).astype(int),
        time=np.datetime64(DATE, "us") + seconds,
    )
    clicks = shown.filter(reward=1).select("user_id", "item_id", "time")
    around = [
        clicks.with_columns(pl.col("user_id") + USERS, pl.col("time") + dt.timedelta(days=days))
        for days in (-1, 1)
    ]
    folder.write("log.parquet", pl.concat([clicks, *around]))
    folder.write("shown.parquet", shown)
    folder.write("old.parquet", rows.with_columns(rank=slot + 1))
    folder.write("new.parquet", rows.with_columns(rank=SLOTS - slot))
    true_change = appeal[::-1] @ looked_at / (appeal @ looked_at) - 1
    return looked_at.tolist(), true_change


@pytest.mark.parametrize(
    ("exponent", "appeal", "change", "verdict"),
    [(0.25, (0.12, 0.08), -0.043, "fail"), (1.4, (0.05, 0.16), 0.98, "pass")],
    ids=["a loss that looks like a gain", "a gain that looks like a loss"],
)
def test_only_a_declared_curve_decides(folder, exponent, appeal, change, verdict):
    curve, true_change = write_shop(folder, exponent, np.linspace(*appeal, SLOTS))
    assert true_change == pytest.approx(change, abs=0.005)

    undeclared = gate(folder.configure(CONFIG))
    assert (undeclared["verdict"], undeclared["status"]) == ("inconclusive", 4), undeclared["reasons"]
    assert undeclared["checks"][0]["change"] * true_change < 0
    assert "`position_curve`" in undeclared["reasons"][-1]
    printed = folder.command("run", "--no-prefect", "--date", DATE).stdout
    assert "Neither old nor new can be called best." in printed

    declared = gate(folder.configure(f"{CONFIG}position_curve = {curve}"))
    assert declared["verdict"] == verdict
    assert declared["checks"][0]["change"] == pytest.approx(true_change, rel=0.25)
