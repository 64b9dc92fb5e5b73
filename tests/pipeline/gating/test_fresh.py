import numpy as np
import polars as pl
import pytest

from eval_core.configuration import read_configuration
from eval_core.configuration.gate_rules import FreshRules
from eval_core.gate.freshness import Profile, Sample, compare_profiles
from eval_core.pipeline.gating import GateOptions, issue_verdict
from eval_core.ranking.placements import Top
from tests.support import tastes
from tests.support.tastes import SHELF, SHELVES, USERS, gate, lists

project = tastes.evaluated
PEOPLE = [tastes.user_id(number) for number in range(USERS)]


def shuffled(ids):
    return dict(zip(ids, np.random.default_rng(0).permutation(ids).tolist(), strict=True))


def failed(verdict):
    names = {check["name"] for check in verdict["fresh_checks"] if not check["passed"]}
    assert (verdict["verdict"], verdict["status"]) == (("fail", 3) if names else ("pass", 0)), verdict[
        "reasons"
    ]
    return names


FRESH = {
    "retrained": (lambda rows: rows, set()),
    "users shuffled": (
        lambda rows: rows.with_columns(pl.col("user_id").replace(shuffled(PEOPLE))),
        {"overlap", "overlap beyond shuffled users", "mismatched users"},
    ),
    "items shuffled": (
        lambda rows: rows.with_columns(pl.col("item_id").replace(shuffled(range(SHELVES * SHELF)))),
        {"overlap", "overlap beyond shuffled users"},
    ),
    "cut short": (lambda rows: rows.head(len(rows) // 2), {"users served"}),
    "short lists": (lambda rows: rows.filter(pl.col("rank") <= 14), {"list length"}),
    "unknown items": (
        lambda rows: rows.with_columns(pl.col("item_id") + 5000 * (pl.col("rank") > 15)),
        {"unknown items"},
    ),
}


@pytest.mark.parametrize("case", FRESH)
def test_fresh_lists(project, case):
    change, faults = FRESH[case]
    request = GateOptions("new", "old", fresh=project.write("fresh.parquet", change(lists(seed=1))))
    verdict = issue_verdict(read_configuration(project.config), request)
    assert failed(verdict.as_dict() | {"status": verdict.exit_status}) == faults


def test_fresh_factors_beside_judged_lists(project):
    shelves, items = np.eye(SHELVES, dtype=np.float32), np.arange(SHELVES * SHELF)
    vectors = {"user_factors": shelves[np.arange(USERS) % SHELVES], "item_factors": shelves[items // SHELF]}
    np.savez(file := project.path / "fresh.npz", user_ids=PEOPLE, item_ids=items, **vectors)
    assert not failed(gate(project, "--fresh", file))
    np.savez(file, user_ids=list(shuffled(PEOPLE).values()), item_ids=items, **vectors)
    assert "overlap beyond shuffled users" in failed(gate(project, "--fresh", file))


def profile(items):
    users, depth = items.shape
    top = Top(
        np.repeat(np.arange(users), depth),
        items.ravel(),
        np.tile(np.arange(depth), users),
        np.ones(items.size),
    )
    return Profile(np.ones(users, dtype=bool), np.full(users, depth), 0.0, top, is_list=True)


def compare(judged, fresh):
    sample = Sample(np.ones(len(judged), dtype=bool), np.zeros(len(judged), dtype=int))
    return {
        check.name: check
        for check in compare_profiles(profile(judged), profile(fresh), 10, FreshRules(), sample)
    }


def test_overlaps_match_brute_force():
    judged, fresh = np.random.default_rng(0).random((2, 30, 40)).argsort(axis=2)[:, :, :10]
    shared = np.array([[len(set(old) & set(new)) / 10 for new in fresh] for old in judged])
    checks = compare(judged, fresh)
    assert checks["overlap"].fresh == pytest.approx(shared.diagonal().mean())
    assert checks["overlap beyond shuffled users"].fresh == pytest.approx(
        shared.diagonal().mean() - shared.mean()
    )


def test_one_list_for_everyone_may_drift_but_not_be_replaced():
    bestsellers = np.tile(np.arange(10), (300, 1))
    assert all(check.passed for check in compare(bestsellers, bestsellers + 6).values())
    assert not compare(bestsellers, bestsellers + 100)["overlap"].passed


def test_shuffled_users_show_behind_bestsellers_that_everyone_gets():
    items = np.hstack([np.tile(np.arange(6), (300, 1)), 10 + np.arange(1200).reshape(300, 4)])
    checks = compare(items, np.roll(items, 1, axis=0))
    assert (checks["overlap"].passed, checks["overlap beyond shuffled users"].passed) == (True, False)


@pytest.mark.parametrize(("wrong", "passes"), [(0, True), (0.1, False)])
def test_a_map_that_is_wrong_for_a_tenth_of_the_users(wrong, passes):
    rng = np.random.default_rng(0)
    taste = rng.normal(size=(1_000, 6)) @ rng.normal(size=(6, 500))
    judged, fresh = ((-taste + rng.normal(size=taste.shape)).argsort(axis=1)[:, :30] for _ in range(2))
    moved = int(wrong * len(fresh))
    fresh[:moved] = np.roll(fresh[:moved], 1, axis=0)
    check = compare(judged, fresh)["mismatched users"]
    assert (check.passed, check.fresh) == (passes, pytest.approx(wrong, abs=0.03))
