"""Overlaps of sampled lists, against their definitions."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from eval_core.engine.scoring.list_overlaps import SampledLists

pytestmark = pytest.mark.usefixtures("both_ways")


def random_tops(random, models, users, items):
    """Lists of any length, with ties, gaps and unknown items. Users share their request ids."""
    rows = []
    for model in models:
        for user in random.choice(users, 6, replace=False):
            for request in range(random.integers(1, 3)):
                listed = random.choice(items, random.integers(1, 7), replace=False)
                positions = np.sort(random.integers(1, 9, len(listed)))
                rows += [
                    (f"u{user}", request, model, None if random.random() < 0.2 else f"i{item}", position)
                    for item, position in zip(listed, positions.tolist(), strict=True)
                ]
    return pl.DataFrame(rows, ["user_id", "request_id", "model", "item_id", "position"], orient="row")


def by_request(tops, model):
    lists = defaultdict(list)
    for user, request, _, item, position in tops.filter(model=model).rows():
        lists[user, request].append((item, position))
    return lists


def by_definition(one, other):
    overlaps = []
    for request in one.keys() & other.keys():
        k = max(position for _, position in one[request] + other[request])
        agreement = []
        for depth in range(1, k + 1):
            first, second = (
                {item for item, position in lists[request] if item and position <= depth}
                for lists in (one, other)
            )
            agreement.append(len(first & second) / depth)
        rbo = agreement[-1] * 0.9**k + 0.1 * sum(share * 0.9**depth for depth, share in enumerate(agreement))
        overlaps.append((agreement[-1], rbo))
    return pytest.approx((*np.mean(overlaps, axis=0), len(overlaps)), abs=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_overlaps_between_models_and_dates_equal_their_definitions(seed):
    random = np.random.default_rng(seed)
    tops = random_tops(random, "abc", range(8), range(10))
    earlier = random_tops(random, "cbz", range(2, 11), range(3, 14))
    lists = SampledLists(tops.sample(fraction=1, shuffle=True, seed=seed).sort("model"))

    between = lists.between_models()
    assert between["model", "versus"].rows() == [("a", "b"), ("a", "c"), ("b", "c")]
    for model, versus, *found in between.rows():
        assert found == by_definition(by_request(tops, model), by_request(tops, versus))

    since = lists.since(earlier)
    assert since["model", "versus"].rows() == [("b", "b"), ("c", "c")]
    for model, _, *found in since.rows():
        assert found == by_definition(by_request(tops, model), by_request(earlier, model))


def test_lists_of_other_users_or_of_nobody_have_no_overlap():
    random = np.random.default_rng(0)
    tops = random_tops(random, "a", range(6), range(10))
    assert SampledLists(tops).since(random_tops(random, "a", range(6, 12), range(10))).is_empty()
    assert SampledLists(tops).since(tops.clear()).is_empty()
    assert SampledLists(tops.clear()).since(tops).is_empty()
    assert SampledLists(tops.clear()).between_models().is_empty()


def test_ids_that_turn_from_numbers_to_text_between_dates_still_overlap():
    numbers = pl.DataFrame(
        {"user_id": [7, 7, 8, 8], "model": "a", "item_id": [1, 2, 2, 3], "position": [1, 2, 1, 2]}
    )
    text = numbers.cast({"user_id": pl.String, "item_id": pl.String})
    for now, before in ((text, numbers), (numbers, text)):
        assert SampledLists(now).since(before).rows() == [("a", "a", 1, pytest.approx(1), 2)]
