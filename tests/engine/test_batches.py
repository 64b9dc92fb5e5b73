"""Lists too long for one chunk, in and out of order, in memory and on disk."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from eval_core import InputError, compare, evaluate
from eval_core.api.options import Options
from eval_core.engine import list_reader as lists
from eval_core.engine import runners
from eval_core.engine.scoring import batches

random = np.random.default_rng(0)
RECS = pl.DataFrame(
    {
        "user_id": np.repeat(random.permutation(60), random.integers(1, 40, 60)),
    }
).with_columns(item_id=pl.int_range(pl.len()) * 7 % 50, score=pl.int_range(pl.len()) * 13 % 17)
TRUTH = pl.DataFrame({"user_id": random.integers(10, 70, 300), "item_id": random.integers(0, 50, 300)})


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(lists, "CHUNK_ROWS", 25)
    monkeypatch.setattr(runners, "ROWS_IN_MEMORY", 100)
    monkeypatch.setattr(lists, "_SPELLED_ROWS", 20)


@pytest.fixture(scope="module")
def whole():
    return evaluate(RECS, TRUTH, sampled=["uniform:5"])


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    "recs",
    [
        RECS,
        RECS.sample(fraction=1, shuffle=True, seed=1),
        pl.concat([RECS[1:], RECS[:1]]),
        RECS.cast({"user_id": str}),
    ],
    ids=["grouped", "shuffled", "one row astray", "text ids"],
)
def test_chunks_change_nothing(whole, small_chunks, folder, recs, as_file):
    result = evaluate(folder.write("recs.parquet", recs) if as_file else recs, TRUTH, sampled=["uniform:5"])
    assert_frame_equal(result.per_user, whole.per_user, abs_tol=1e-12)
    assert result.counts == whole.counts
    assert result.counts["users_with_list_only"] == len(set(RECS["user_id"]) - set(TRUTH["user_id"]))


def test_a_fault_in_a_late_chunk_is_placed(small_chunks):
    broken = RECS.with_columns(pl.col("score").cast(float).shift(-1, fill_value=float("nan")))
    with pytest.raises(InputError, match=f"row {len(RECS)}: the score is NaN"):
        evaluate(broken, TRUTH)


@pytest.mark.parametrize("offset", [0, -(10**18), 10**18])
@pytest.mark.parametrize("spread", [1, 10**12])
def test_integer_ids_of_any_size(whole, offset, spread):
    ids = pl.col("user_id", "item_id") * spread + offset
    assert evaluate(RECS.with_columns(ids), TRUTH.with_columns(ids))["ndcg@10"] == pytest.approx(
        whole["ndcg@10"]
    )


def test_the_fallback_serves_and_counts_users_without_a_list():
    seen = pl.DataFrame({"user_id": [900, 901, 901], "item_id": [3, 3, 4]})
    results = compare({"model": RECS}, TRUTH, ["ndcg@10"], seen=seen, fallback="popular", baselines=True)
    has_list = pl.col("user_id").is_in(RECS["user_id"].implode())
    alone, popular = evaluate(RECS, TRUTH, ["ndcg@10"]).per_user, results["popular"].per_user
    assert_frame_equal(
        results["model"].per_user,
        pl.concat([alone.filter(has_list), popular.filter(~has_list)]).sort("user_id"),
    )
    assert results["model"].counts["users_on_fallback"] == len(alone.filter(~has_list)) > 0


def test_results_show_as_tables_in_a_notebook():
    comparison = compare({"<b>one</b>": RECS, "two": RECS}, TRUTH)
    assert "&lt;b&gt;one" in comparison._repr_html_()
    assert "<table" in comparison["two"]._repr_html_()
    assert "ndcg@10" in repr(comparison["two"])


def test_many_models_and_metrics_are_scored_a_few_users_at_a_time(monkeypatch):
    metrics = [f"{name}@{k}" for k in range(1, 6) for name in ("ndcg", "recall")]
    models = {f"m{seed}": RECS.sample(fraction=0.8, seed=seed) for seed in range(6)}
    at_once = compare(models, TRUTH, metrics)
    sizes, score_part, plan = [], batches._score_part, Options.plan
    monkeypatch.setattr(
        batches,
        "_score_part",
        lambda part, rankers: sizes.append(len(part.batch)) or score_part(part, rankers),
    )
    monkeypatch.setattr(Options, "plan", lambda options: replace(plan(options), cells=5000))
    in_parts = compare(models, TRUTH, metrics)
    assert 3 * len(models) * len(metrics) * max(sizes) <= 5000 and len(sizes) > 8
    assert_frame_equal(in_parts.summary, at_once.summary, abs_tol=1e-12)
    assert_frame_equal(in_parts.differences, at_once.differences, abs_tol=1e-9)
