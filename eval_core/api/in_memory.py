"""Scoring models in one process, on a split that the user made: the work behind `evaluate` and `compare`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from eval_core.api.results import Result
from eval_core.common.arrays import Ints, slices_of_weight, starts_run
from eval_core.common.parallel import in_parallel
from eval_core.engine.list_reader import Chunk, ListReader
from eval_core.engine.partitions import Partitions
from eval_core.engine.scoring import BatchScorer, Plan, Scored, batch_size, drawn_sizes
from eval_core.engine.truth import Truth
from eval_core.metrics.grader import Values
from eval_core.ranking.baselines import Baseline
from eval_core.ranking.fallback import WithFallback
from eval_core.ranking.lists import Lists
from eval_core.ranking.placements import Ranker
from eval_core.readers.tables.checked import CHUNK_ROWS
from eval_core.readers.tables.table import Table

BATCH_USERS = 50_000
# Lists out of order are regrouped in memory up to this many rows, and in temporary files beyond.
ROWS_IN_MEMORY = 20_000_000

Piece = tuple[Ints, Scored]  # some users, and how they scored


class _OutOfOrder(Exception):
    """A user's rows are not next to one another."""


class Study:
    def __init__(self, truth: Truth, plan: Plan, batch_users: int | None = None) -> None:
        self._truth, self._plan = truth, plan
        self._batch_users = batch_size(batch_users or BATCH_USERS, *drawn_sizes(plan.samplings))

    def score_ranker(self, ranker: Ranker, fallback: Ranker | None = None) -> Result:
        batches = self._batches(np.arange(len(self._truth.everyone)))
        # A scorer uses every core by itself, and a user's function need not be safe in threads.
        threads = len(batches) if isinstance(ranker, Baseline) else 1
        pieces = in_parallel(lambda users: self._score(users, ranker, fallback), batches, most=threads)
        return self._gather(pieces, is_list=False)

    def score_lists(self, table: Table, fallback: Ranker | None = None) -> Result:
        truth = self._truth
        reader = ListReader(table, truth.users, truth.everyone.catalogue.items, truth.name)
        result = None
        # The second try stands outside any handler, whose traceback would keep the first one's rows in memory.
        with suppress(_OutOfOrder):
            result = self._gather(self._as_they_come(reader, fallback), is_list=True)
        if result is None:
            result = self._gather(self._regrouped(reader, fallback), is_list=True)
        result.counts |= reader.finish()
        return result

    def _as_they_come(self, reader: ListReader, fallback: Ranker | None) -> Iterator[Piece]:
        """Where each user's rows are together, as they nearly always are, a chunk is already a batch."""

        def score_chunk(chunk: Chunk) -> list[Piece]:
            rows = reader.code(chunk)
            if rows.lengths is None or not starts_run(np.sort(rows.users)).all():
                raise _OutOfOrder
            ends, pieces = np.cumsum(rows.lengths), []
            for part in self._batches(np.arange(len(rows.users))):
                own = slice(ends[part[0]] - rows.lengths[part[0]], ends[part[-1]])
                user = np.repeat(np.arange(len(part), dtype=np.int32), rows.lengths[part])
                lists = Lists(user, rows.item[own], rows.order[own], ranked=reader.ranked)
                pieces.append(self._score(rows.users[part], lists, fallback))
            return pieces

        waiting = np.ones(len(self._truth.everyone), dtype=bool)
        for pieces in in_parallel(score_chunk, reader.chunks(), most=-(-reader.row_count // CHUNK_ROWS)):
            for users, scored in pieces:
                if not waiting[users].all():
                    raise _OutOfOrder
                waiting[users] = False
                yield users, scored
        for users in self._batches(np.flatnonzero(waiting)):
            yield self._score(users, Lists.none(), fallback)

    def _regrouped(self, reader: ListReader, fallback: Ranker | None) -> Iterator[Piece]:
        everyone = len(self._truth.everyone)
        size = min(self._batch_users, max(1, everyone * CHUNK_ROWS // (2 * reader.row_count)))
        bounds = np.append(np.arange(0, everyone, size), everyone)
        spill = reader.row_count > ROWS_IN_MEMORY
        with TemporaryDirectory(prefix="nightrank-") if spill else nullcontext() as folder:
            partitions = Partitions(Path(folder) if folder else None)
            partitions.fill(reader, bounds)

            def score_batch(number: int) -> Piece:
                return self._score(
                    np.arange(*bounds[number : number + 2]), partitions.lists(number), fallback
                )

            yield from in_parallel(score_batch, range(len(bounds) - 1), most=len(bounds) - 1)

    def _batches(self, users: Ints) -> list[Ints]:
        return [users[part] for part in slices_of_weight(np.ones_like(users), self._batch_users)]

    def _score(self, users: Ints, ranker: Ranker, fallback: Ranker | None) -> Piece:
        scorer = BatchScorer(self._truth.everyone.of_requests(users), self._plan)
        return users, scorer.score(WithFallback(ranker, fallback) if fallback else ranker)

    def _gather(self, pieces: Iterable[Piece], *, is_list: bool) -> Result:
        everyone, metrics = self._truth.everyone, self._plan.metrics
        values: dict[str, Values] = {}
        counts = Counter(self._truth.counts)
        for users, scored in pieces:
            counts.update(scored.counts)
            for candidates, part in scored.values.items():
                whole = values.get(candidates) or Values.exact(np.empty((len(metrics), len(everyone))))
                values[candidates] = whole.filled_in(users, part)
        return Result(everyone.user_ids, metrics, values, counts, is_list=is_list)
