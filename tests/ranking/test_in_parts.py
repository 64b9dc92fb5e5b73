"""A batch that is too large to place at once is placed in parts, with the same values."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from eval_core import Factors, Split
from eval_core.ranking import placements

USERS = 30
ITEMS = 25
RANDOM = np.random.default_rng(0)
USER_FACTORS = RANDOM.normal(size=(USERS, 4))
ITEM_FACTORS = RANDOM.normal(size=(ITEMS, 4))
SCORES = USER_FACTORS @ ITEM_FACTORS.T
SHUFFLED = [RANDOM.permutation(ITEMS).tolist() for _ in range(USERS)]
TRUTH = {user: items[:2] for user, items in enumerate(SHUFFLED)}
SEEN = {user: items[2 : 3 + user % 7] for user, items in enumerate(SHUFFLED)}
METRICS = ["mrr", "coverage@1", "novelty@2"]
MODELS = {
    "factors": Factors(range(USERS), USER_FACTORS, range(ITEMS), ITEM_FACTORS),
    "function": lambda user_ids, item_ids: SCORES[np.ix_(user_ids, item_ids)],
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("limit", [5, 40])  # Some users have seen more than the lower one.
def test_the_parts_add_up_to_a_full_sort(monkeypatch, model, limit):
    split = Split(TRUTH, seen=SEEN, catalogue=range(ITEMS))
    at_once = split.evaluate(MODELS[model], METRICS)
    monkeypatch.setattr(placements, "_ROWS_AT_ONCE", limit)
    assert sum(map(len, SEEN.values())) > 2 * limit
    rankings = [
        [item for item in np.argsort(-SCORES[user]) if item not in SEEN[user]] for user in range(USERS)
    ]
    first_hits = [min(map(ranking.index, TRUTH[user])) + 1 for user, ranking in enumerate(rankings)]

    result = split.evaluate(MODELS[model], METRICS)
    assert_frame_equal(result.per_user, at_once.per_user)
    assert result["mrr"] == pytest.approx(np.mean(1 / np.array(first_hits)), abs=1e-12)
    assert result["coverage@1"] == pytest.approx(len({ranking[0] for ranking in rankings}) / ITEMS)


def test_lists_in_parts_keep_their_counts_of_0(monkeypatch):
    split = Split(TRUTH, catalogue=range(ITEMS))
    lists = dict(enumerate(SHUFFLED))
    at_once = split.evaluate(lists, ["coverage@2"]).counts
    monkeypatch.setattr(placements, "_ROWS_AT_ONCE", 5)
    assert at_once["list_rows_seen"] == 0
    assert split.evaluate(lists, ["coverage@2"]).counts == at_once
