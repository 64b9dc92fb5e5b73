from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from eval_core.ranking.draws import Sampler
from tests.support.scoring import batch_of, random_batch


def drawn_ids(batch, size, weighted=True, seed=0):
    pairs = Sampler(batch.catalogue, weighted, seed).draw(batch, size)
    ids = batch.catalogue.items.ids.cast(str).to_numpy()[pairs.item]
    return [frozenset(drawn) for drawn in np.split(ids, pairs.starts[1:-1])]


def chances_of_sets(weights, size):
    """Successive sampling, by adding up every order of drawing."""
    chances = Counter()
    for order in permutations(weights, size):
        chance, left = 1.0, sum(weights.values())
        for item in order:
            chance, left = chance * weights[item] / left, left - weights[item]
        chances[frozenset(order)] += chance
    return chances


@pytest.mark.parametrize("weighted", [False, True])
def test_sets_come_with_their_exact_chances(weighted):
    users, popularity = 40_000, [3, 10**6, 0, 20, 500, 1, 7, 2, 99]
    relevant, seen = (np.tile(np.arange(9) == item, (users, 1)) for item in (1, 4))
    counts = Counter(drawn_ids(batch_of(relevant, seen, size=8, popularity=popularity), 3, weighted))
    chances = chances_of_sets({str(item): popularity[item] * weighted + 1 for item in (0, 2, 3, 5, 6, 7)}, 3)
    observed, expected = np.array([(counts[drawn], users * chance) for drawn, chance in chances.items()]).T
    assert chisquare(observed, expected).pvalue > 0.01


@given(seed=st.integers(-5, 2**70), items=st.integers(1, 60), size=st.integers(1, 70), weighted=st.booleans())
def test_draws_distinct_eligible_items_and_all_where_there_are_few(seed, items, size, weighted):
    rng = np.random.default_rng(abs(seed))
    batch = random_batch(rng, 8, items, size=items - 1, popularity=2 ** rng.integers(0, 30, items))
    pairs = Sampler(batch.catalogue, weighted, seed).draw(batch, size)
    assert pairs.counts.tolist() == np.minimum(batch.negatives, size).tolist()
    assert (np.diff(pairs.keys) > 0).all()
    assert (pairs.item < batch.catalogue.size).all()
    assert not np.isin(pairs.keys, [*batch.relevant.keys, *batch.seen.pairs.keys]).any()


def test_sets_ignore_batches_code_order_and_id_types():
    rng = np.random.default_rng(0)
    dice, popularity = rng.random((1500, 300)), rng.integers(0, 100, 300) ** 2
    relevant, seen = dice < 0.02, dice > 0.9
    expected = drawn_ids(batch_of(relevant, seen, popularity=popularity), 50)
    users, items = rng.permutation(1500)[:100], rng.permutation(300)
    ids = {"user_ids": users.astype(str), "item_ids": items.astype(str)}
    shuffled = batch_of(relevant[users][:, items], seen[users][:, items], popularity=popularity[items], **ids)
    assert drawn_ids(shuffled, 50) == [expected[user] for user in users]


@pytest.mark.parametrize(
    ("weighted", "seed", "expected"),
    [
        (False, 0, [[35, 94, 227, 726], [6, 329, 639, 932]]),
        (True, 0, [[1, 20, 27, 93], [0, 2, 10, 16]]),
        (True, 1, [[1, 2, 28, 413], [8, 19, 48, 892]]),
    ],
)
def test_pinned_sets(weighted, seed, expected):
    batch = batch_of(
        np.eye(2, 1000, dtype=bool), popularity=10**4 // np.arange(1, 1001), user_ids=["42", "é"]
    )
    assert [sorted(map(int, drawn)) for drawn in drawn_ids(batch, 4, weighted, seed)] == expected
