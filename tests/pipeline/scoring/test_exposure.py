import datetime as dt

import numpy as np
import polars as pl
import pytest

from eval_core import estimate_reward
from tests.support import small_log
from tests.support.small_log import CUTOFF, DATE


def test_the_nightly_estimate_covers_every_user_with_impressions_in_the_window(folder):
    random, requests = np.random.default_rng(8), 6000
    shown = pl.DataFrame(
        {
            "request_id": np.repeat(range(requests), 10),
            "user_id": np.repeat(random.integers(0, 200, requests), 10),
            "time": np.repeat(
                np.datetime64(CUTOFF, "us") + random.integers(-48, 96, requests) * 3_600_000_000, 10
            ),
            "item_id": random.permuted(np.tile(range(120), (requests, 1)), axis=1)[:, :10].ravel(),
            "position": np.tile(range(1, 11), requests),
            "reward": random.binomial(1, 0.2, requests * 10),
            "propensity": 10 / 120,
        }
    )
    folder.write("shown.parquet", shown)
    small_log.write(folder, '[evaluation]\nseen = "keep"\n[impressions]\npath = "shown.parquet"')
    folder.configure("batch_users = 60\n" + folder.config.read_text()).run(DATE)
    expected = estimate_reward(small_log.lists(), shown.filter(pl.col("time") >= dt.datetime(2024, 3, 10)))
    found = folder.sql(
        "select value, low, support, requests from exposure where model = 'mine' and versus is null"
    )
    assert found.row(0) == pytest.approx((expected.value, expected.low, expected.support, expected.requests))
    assert folder.sql("select model, versus from exposure where versus is not null").rows() == [
        ("mine", "popular"),
        ("mine", "repeat"),
        ("popular", "repeat"),
    ]
