"""A scoring function as a ranker. It is called from one thread, and asked for as few pairs as will do.

A relevant item is scored once, ahead of the sweep, and is hidden in the tiles: it never meets itself.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from eval_core.common.arrays import Floats, Ints, Numbers, slices_of_weight
from eval_core.common.tensors import without_tensors
from eval_core.errors import USER_FAULTS, InputError, described
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Placements, in_parts
from eval_core.ranking.scorers import kernel
from eval_core.ranking.scorers.noise import Noise
from eval_core.ranking.scorers.simd import LANES
from eval_core.ranking.scorers.state import Standings, Tile
from eval_core.ranking.scorers.sweep import TILE_COLUMNS, Group, Sweep

ScoringFunction = Callable[[Numbers, Numbers], Any]

_CALL_USERS = 256  # with TILE_COLUMNS items, the most that one call is given
_SCOUTS = 16  # users who score the whole catalogue when there is no popularity to order it by
# Single pairs cost a whole block of users × items. Small blocks waste less, and take more calls.
_BLOCK_USERS = 16
_BLOCK_PAIRS = 256
_INFINITY = 1e300  # stands in for an infinite score, so that those tie like any others


class FunctionRanker:
    """Ranks by `function(user_ids, item_ids)`, which gives a row per user and a column per item."""

    def __init__(self, function: ScoringFunction, catalogue: Catalogue) -> None:
        self._function = function
        self._catalogue = catalogue
        self._item_ids = catalogue.items.ids[: catalogue.size].to_numpy()
        self._prepared: tuple[Sweep, Noise] | None = None

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        def place(part: Batch) -> Placements:
            sweep, groups = self._plan(part)
            return sweep.place(part, groups, depth, top)

        return in_parts(batch, batch.seen.counts, place)

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        sweep, groups = self._plan(batch)
        return sweep.score(batch, groups, pairs)

    def _plan(self, batch: Batch) -> tuple[Sweep, list[Group]]:
        if not len(batch) or not self._catalogue.size:
            return Sweep(self._catalogue, np.empty(0, dtype=np.int32)), []
        user_ids = batch.user_ids.to_numpy()
        if self._prepared is None:
            sweep = Sweep(self._catalogue, self._likely_winners_first(user_ids))
            self._prepared = sweep, Noise.measure(self._ask, user_ids, sweep.codes)
        sweep, noise = self._prepared
        if batch.offer:
            sweep, _ = sweep.among(batch.offer.is_offered)
        return sweep, [Group(np.arange(len(batch)), _Answers(self._ask, user_ids, sweep.codes, noise))]

    def _likely_winners_first(self, user_ids: Numbers) -> Ints:
        promise: Numbers = self._catalogue.popularity[: self._catalogue.size]
        if not promise.any():
            scouts = user_ids[: min(_SCOUTS, len(user_ids) // _SCOUTS + 1)]
            order = np.argsort(-self._ask(scouts, np.arange(len(promise))), axis=1)
            promise = np.bincount(order.ravel(), np.tile(-np.log1p(np.arange(len(promise))), len(scouts)))
        return np.argsort(-promise.astype(float), kind="stable").astype(np.int32)

    def _ask(self, user_ids: Numbers, codes: Ints) -> Floats:
        """The function's scores, in an array of our own."""
        scores = np.empty((len(user_ids), len(codes)))
        for row, column in product(range(0, len(user_ids), _CALL_USERS), range(0, len(codes), TILE_COLUMNS)):
            rows, columns = slice(row, row + _CALL_USERS), slice(column, column + TILE_COLUMNS)
            answer = self._call(user_ids[rows], self._item_ids[codes[columns]])
            scores[rows, columns] = answer
        return np.clip(scores, -_INFINITY, _INFINITY, out=scores)

    def _call(self, user_ids: Numbers, item_ids: Numbers) -> Numbers:
        name = f"The scoring function {getattr(self._function, '__name__', type(self._function).__name__)}"
        shape = (len(user_ids), len(item_ids))
        try:
            scores = np.asarray(without_tensors(self._function(user_ids.copy(), item_ids.copy())))
        except USER_FAULTS as error:
            raise InputError(
                f"{name} raised {described(error)}. It was given users such as {user_ids[0]} "
                f"and items such as {item_ids[0]}, and must score every user, new ones too, for every "
                "catalogue item."
            ) from error
        if scores.shape != shape or scores.dtype.kind not in "fiub":
            raise InputError(
                f"{name} returned {scores.dtype} values of shape {scores.shape}. Return numbers of shape "
                f"{shape}: a row per user and a column per item."
            )
        if np.isnan(scores.max()):
            user, item = np.argwhere(np.isnan(scores))[0]
            raise InputError(
                f"{name} returned NaN for user {user_ids[user]} and item {item_ids[item]}. "
                "Return a number for every pair; -inf puts an item last."
            )
        return scores


@dataclass(frozen=True)
class _Answers:
    """The `Scorer` of one batch."""

    ask: Callable[[Numbers, Ints], Floats]
    user_ids: Numbers
    codes: Ints  # per column
    noise: Noise

    def pair_scores(self, pairs: Pairs) -> tuple[Floats, Floats]:
        scores = np.empty(len(pairs))
        for block in slices_of_weight(np.maximum(pairs.counts, _BLOCK_PAIRS // _BLOCK_USERS), _BLOCK_PAIRS):
            rows = slice(pairs.starts[block.start], pairs.starts[block.stop])
            columns, column = np.unique(pairs.item[rows], return_inverse=True)
            answer = self.ask(self.user_ids[block], self.codes[columns])
            scores[rows] = answer[pairs.request[rows] - block.start, column]
        return scores, self.noise.around(scores, self._scales[pairs.request])

    def tally(self, users: Ints, columns: slice, standings: Standings) -> None:
        codes, no_vectors = self.codes[columns], np.empty((0, 0))
        for block in np.split(users, range(_CALL_USERS, len(users), _CALL_USERS)):
            scores, slack = self.ask(self.user_ids[block], codes), np.zeros(len(block))
            if spare := -len(codes) % LANES:
                scores = np.pad(scores, [(0, 0), (0, spare)])
            tile = Tile(block, columns.start, columns.stop, scores, slack, no_vectors, no_vectors)
            kernel.tally(tile, standings)

    def ceiling(self, users: Ints, first_column: int) -> float:
        return np.inf

    @cached_property
    def _scales(self) -> Floats:
        return self.noise.scales(self.ask, self.user_ids)
