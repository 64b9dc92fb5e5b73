"""Small inputs on which evaluators are compared value by value."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.peers import MEAN, Reported
from eval_core import evaluate

CUTOFF = 5
_USERS = [f"u{number}" for number in range(60)]
_ITEMS = [f"i{number}" for number in range(20)]


class Case(NamedTuple):
    recs: pl.DataFrame
    truth: pl.DataFrame


def awkward_case(seed: int) -> Case:
    """Shuffled rows without ties: lists that are absent or shorter than the cutoff, grades from 0 to 3,
    and users with no relevant item or with more than the cutoff."""
    rng = np.random.default_rng(seed)
    recs, truth = [], []
    for number, user in enumerate(_USERS):
        listed = rng.permutation(_ITEMS)[: number % 13].tolist()
        judged = rng.permutation(_ITEMS)[: number % 11].tolist()
        recs += [(user, item, 2 - place / 4) for place, item in enumerate(listed)]
        truth += [(user, item, int(rng.integers(4))) for item in judged]
    return Case(*(rows[rng.permutation(len(rows))] for rows in _case(recs, truth)))


def dense_case(seed: int) -> Case:
    """A score and a fractional grade for every item. Users range from one big tie to hardly any."""
    rng = np.random.default_rng(seed)
    recs, truth = [], []
    for levels, user in enumerate(_USERS, start=1):
        recs += [(user, item, float(rng.integers(levels))) for item in _ITEMS]
        truth += [(user, item, max(0.0, rng.uniform(-6, 3))) for item in _ITEMS]
    return _case(recs, truth)


def largest_difference(case: Case, reported: Reported) -> float:
    """Over the users whom nightrank scores. One whom the tool leaves out must score 0 here."""
    result = evaluate(*case, metrics=[reported.metric])
    if MEAN in reported.values:
        return abs(reported.values[MEAN] - result[reported.metric])
    ours = result.per_user.drop("candidates").rows()
    return float(np.max([abs(value - reported.values.get(user, 0)) for user, value in ours]))


def _case(recs: Iterable[tuple], truth: Iterable[tuple]) -> Case:
    return Case(
        pl.DataFrame(list(recs), ["user_id", "item_id", "score"], orient="row"),
        pl.DataFrame(list(truth), ["user_id", "item_id", "grade"], orient="row"),
    )


def _odd(items: str, grades: list[tuple[str, float]], scores: Iterable[float] = (5, 4, 3, 2, 1)) -> Case:
    """An odd user, beside an ordinary one whose only relevant item comes first. An item is a letter."""
    recs = [("plain", item, 5.0 - place) for place, item in enumerate("abcde")]
    recs += [("odd", item, float(score)) for item, score in zip(items, scores, strict=False)]
    return _case(recs, [("plain", "a", 1), *(("odd", item, grade) for item, grade in grades)])


ODD_CASES = {
    "no list": _odd("", [("a", 1)]),
    "short list": _odd("ab", [("a", 1), ("c", 1), ("d", 1)]),
    "no truth": _odd("abcde", []),
    "only grade 0": _odd("abcde", [("c", 0)]),
    "listed grade 0": _odd("abcde", [("a", 0), ("c", 1)]),
    "fractional grades": _odd("abcde", [("a", 0.5), ("c", 1.5)]),
    "tie": _odd("bcade", [("b", 1)], [1] * 5),
    "scores 1e-9 apart": _odd("abcde", [("a", 1)], [1 - place * 1e-9 for place in range(5)]),
    "item listed twice": _odd("abacde", [("a", 1)], [6, 5, 4, 3, 2, 1]),
    "truth row twice": _odd("abcde", [("a", 1), ("a", 1), ("z", 1)]),
}
