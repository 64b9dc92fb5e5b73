"""Ranking by tiles: requests sweep the catalogue, likely winners first, and leave once they are settled."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from eval_core.common.arrays import Bools, Floats, Ints
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Placements, Top
from eval_core.ranking.scorers import kernel
from eval_core.ranking.scorers.state import Hidden, Leaders, Levels, Standings

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

TILE_COLUMNS = 1024
# Most requests are settled by the first few items, so tiles start this narrow and double.
_FIRST_COLUMNS = 64


class Scorer(Protocol):
    """A model's scores for one group of requests, who are known by their position in it."""

    def pair_scores(self, pairs: Pairs) -> tuple[Floats, Floats]:
        """The score of each request and column, and how far from it another score still ties."""

    def tally(self, requests: Ints, columns: slice, standings: Standings) -> None:
        """Hand these requests' scores for these columns to the kernel."""

    def ceiling(self, requests: Ints, first_column: int) -> Floats | float:
        """Return a bound that no score of these requests exceeds, from this column on."""


@dataclass(frozen=True)
class Group:
    """Users of a batch who sweep together, on one thread."""

    requests: Ints
    scorer: Scorer


@dataclass(frozen=True)
class _Swept:
    rows: Ints  # of `batch.relevant`
    above: Ints
    tied: Ints
    length: Ints
    top: Top


@dataclass(frozen=True)
class Sweep:
    """The items that a model can rank, in the order in which they are tried."""

    catalogue: Catalogue
    codes: Ints  # per column

    def among(self, is_offered: Bools) -> tuple["Sweep", Ints]:
        """Return the sweep of just these items, and their columns in this one."""
        columns = np.flatnonzero(is_offered[self.codes])
        return Sweep(self.catalogue, self.codes[columns]), columns

    def place(
        self, batch: Batch, groups: list[Group], depth: int | None, top: int, each: Map = map
    ) -> Placements:
        """Placements for the requests of these groups; the rest are not served."""
        depth = len(self.codes) if depth is None else min(int(depth), len(self.codes))
        above, tied = np.zeros((2, len(batch.relevant)), dtype=np.int64)
        length, served = np.zeros(len(batch), dtype=np.int64), np.zeros(len(batch), dtype=bool)
        tops = [Top(*np.empty((4, 0), dtype=np.int32))]
        parts: Iterable[_Swept] = each(lambda group: self._sweep(batch, group, depth, top), groups)
        for group, part in zip(groups, parts, strict=True):
            above[part.rows], tied[part.rows] = part.above, part.tied
            length[group.requests], served[group.requests] = part.length, True
            tops.append(part.top)
        return Placements(above, tied, length, served, Top.joined(tops) if top else None)

    def score(self, batch: Batch, groups: list[Group], pairs: Pairs, each: Map = map) -> Floats:
        """The pairs' scores, and NaN for those that `place` does not rank."""
        scores = np.full(len(pairs), np.nan)

        def score_group(group: Group) -> tuple[Ints, Floats]:
            ranked, rows = self._in_columns(pairs, group)
            values, noise = group.scorer.pair_scores(ranked)
            if noise.any():
                levels, level = Levels.of(ranked, values, noise)
                values = (levels.low[level] + levels.high[level]) / 2
            return rows, values

        for rows, values in each(score_group, groups):
            scores[rows] = values
        scores[batch.seen.holds(pairs.request, pairs.item)] = np.nan
        return scores

    def _sweep(self, batch: Batch, group: Group, depth: int, top: int) -> _Swept:
        relevant, rows = self._in_columns(batch.relevant, group)
        seen, _ = self._in_columns(batch.seen.pairs, group)
        levels, level = Levels.of(relevant, *group.scorer.pair_scores(relevant))
        text_rank = self.catalogue.text_rank[self.codes] if top else np.empty(0, dtype=np.int32)
        leaders = Leaders.none(len(group.requests), min(top, len(self.codes)), text_rank)
        if top:
            kernel.offer_all(
                leaders, relevant.request.astype(int), levels.low[level], relevant.item.astype(int)
            )
        floor = np.where((relevant.counts > 0) | (top > 0), -np.inf, np.inf)
        self._tally(group.scorer, Standings(Hidden.of(relevant, seen), levels, leaders, depth, floor))
        above, tied = levels.places(relevant.request, level, depth)
        return _Swept(
            rows, above, tied, len(self.codes) - seen.counts, leaders.top(group.requests, self.codes)
        )

    def _tally(self, scorer: Scorer, standings: Standings) -> None:
        floor, requests, start = standings.floor, np.arange(len(standings.floor)), 0
        while start < len(self.codes):
            requests = requests[
                (floor[requests] < np.inf) & (floor[requests] <= scorer.ceiling(requests, start))
            ]
            if not len(requests):
                return
            stop = min(start + min(max(start, _FIRST_COLUMNS), TILE_COLUMNS), len(self.codes))
            scorer.tally(requests, slice(start, stop), standings)
            start = stop

    def _in_columns(self, pairs: Pairs, group: Group) -> tuple[Pairs, Ints]:
        """The group's pairs whose item has a column, with that in place of its code; and their rows."""
        of_group, rows = pairs.of_requests(group.requests)
        column = self._columns[of_group.item]
        ranked = column >= 0
        return Pairs(of_group.request[ranked], column[ranked], of_group.requests), rows[ranked]

    @cached_property
    def _columns(self) -> Ints:
        columns = np.full(len(self.catalogue.items), -1, dtype=np.int32)
        columns[self.codes] = np.arange(len(self.codes))
        return columns
