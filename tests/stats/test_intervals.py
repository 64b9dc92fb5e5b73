import numpy as np
import polars as pl
import pytest

from eval_core.stats.intervals import Moments, merge
from eval_core.stats.summaries import Clusters, Tally, summarise


@pytest.mark.parametrize("average", ["user", "request"])
def test_intervals_cover_the_truth_though_a_few_users_are_very_busy(average):
    random = np.random.default_rng(0)
    users = 1000
    trials = 2000
    requests = random.integers(1, 6, users)
    requests[:20] = 60
    user = np.repeat(np.arange(users), requests)
    hits = (random.random((trials, len(user))) < random.beta(2, 6, (trials, users))[:, user]).astype(float)
    columns = Clusters(np.cumsum(requests) - requests, average).tally(hits)
    low, high = Moments.from_frame(pl.DataFrame(columns)).interval()
    assert 0.93 <= np.mean((low <= 0.25) & (high >= 0.25)) <= 0.97
    low, high = Moments.of(hits).interval()  # as if requests were independent
    assert np.mean((low <= 0.25) & (high >= 0.25)) < 0.8


@pytest.mark.parametrize("average", ["user", "request"])
def test_batches_merge_to_the_whole_even_where_one_has_no_weight(average):
    random = np.random.default_rng(1)
    values = random.random((2, 30))
    clicks = np.repeat([0.0, 1.0, 2.0], 10)
    values[0, :12] = np.nan

    def tally(rows):
        tally = Tally()
        size = rows.stop - rows.start
        tally.add(
            Clusters(np.arange(0, size, 2), average, {1: clicks[rows]}).tally(values[:, rows]),
            ["mean", "ratio"],
        )
        return tally.frame()

    whole = summarise(tally(slice(0, 30)))
    merged = summarise(merge([tally(slice(first, first + 10)) for first in (0, 10, 20)]))
    assert whole["value"].to_list() == pytest.approx([np.nanmean(values[0]), values[1].sum() / 30])
    assert merged.drop("segment", "metric").to_numpy() == pytest.approx(
        whole.drop("segment", "metric").to_numpy()
    )
