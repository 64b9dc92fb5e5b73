"""The counts of `data_quality` read as sentences, whatever their number."""

import pytest

from eval_core.engine.quality import describe_count, known_counts
from eval_core.tasks import TASKS


@pytest.mark.parametrize(
    ("count", "out_of", "meaning", "sentence"),
    [
        (1, None, "users scored", "1 user scored."),
        (1234, None, "users scored", "1,234 users scored."),
        (0, 4, "scored users have no list and score 0", "0 scored users (0.0%) have no list and score 0."),
        (1, 4, "scored users have no list and score 0", "1 scored user (25.0%) has no list and scores 0."),
        (1, None, "baskets fall in the window", "1 basket falls in the window."),
        (2, 4, "letters were lost", "2 (50.0%) letters were lost."),
        (1, 4, "letters to the UK were lost", "Letters to the UK were lost: 1 (25.0%)."),
    ],
)
def test_a_stored_meaning_becomes_a_sentence(count, out_of, meaning, sentence):
    assert describe_count(count, out_of, meaning) == sentence


@pytest.mark.parametrize("task", ["user", "next_item", "related_items", "rerank"])
def test_every_built_in_count_has_a_singular(task):
    for count in known_counts(TASKS[task]).values():
        sentence = describe_count(1, None, count.meaning)
        assert sentence.startswith("1 ")
        assert count.meaning not in sentence
        assert not set("{|}") & set(sentence + count.meaning)
