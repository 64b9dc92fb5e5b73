"""Events and grades, in any order → a split. Users are partitioned into shards, and a task cuts each."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints, as_indices, looked_up, runs, slices_of_weight
from eval_core.common.ids import Vocabulary
from eval_core.common.parallel import in_parallel
from eval_core.engine.coded_split import CodedSplit, Keys, with_user
from eval_core.engine.partitions import Partitions, by_batch
from eval_core.ranking.batch import Batch, Catalogue, Scores
from eval_core.ranking.pairs import Pairs
from eval_core.tasks import BASELINES, Task
from eval_core.tasks.eligible_grades import without_ineligible
from eval_core.tasks.history import History
from eval_core.tasks.outcomes import with_outcomes
from eval_core.tasks.shard import UNGRADED, Events, Graded, Rows, Rules, Shard

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The rows of events, relevance and impressions at which a shard ends.
BATCH_ROWS = 8_000_000
_NO_CODES = np.empty(0, dtype=np.int32)
_NO_CATALOGUE = Catalogue(Vocabulary(pl.Series([])), 0, _NO_CODES)

_Rows = TypeVar("_Rows", bound=Rows)


@dataclass(frozen=True)
class _Summary:
    """What the whole split needs to know of one shard."""

    users: pl.DataFrame
    requests: pl.DataFrame | None
    popularity: Ints
    counted: dict[str, "csr_array"]  # by baseline
    counts: dict[str, int]
    highest_grade: float
    graded_pairs: int


def outcome_input(name: str) -> str:
    """Return the name under which an outcome's grades are partitioned."""
    return f"outcome-{name}"


def shard_bounds(rows: Ints, all_rows: int, most_users: int, most_rows: int = BATCH_ROWS) -> Ints:
    """Cut users, given their rows, into shards. `all_rows` includes those of users who only have history."""
    # A shard ends at `most_users` users or `most_rows` rows. Scaled so, both limits weigh the same.
    scale = most_users * max(1, all_rows / rows.sum())
    weight = np.maximum(most_rows, (rows * scale).astype(np.int64))
    shards = -(-int(weight.sum()) // (most_rows * most_users))
    # Shards of one size, and an even number of them, leave no thread waiting for the last one.
    shards += shards % 2 if shards > 1 else 0
    ends = [part.stop for part in slices_of_weight(weight, -(-int(weight.sum()) // shards))]
    # Further shards have no user to ask about, and share the history of the others.
    further = all_rows // most_rows - len(ends)
    return np.array([0, *ends, *ends[-1:] * further])


@dataclass
class Splitting:
    """A split in the making: partition each input, `cut` each shard in any process, and then `finish`."""

    task: Task
    rules: Rules
    catalogue: Catalogue
    users: Keys  # those who may have a request, by shard
    folder: Path | None = None
    request_ids: pl.Series | None = None  # where they are given
    last_events: Ints | None = None  # as `users` are ordered: the time of their last before the cutoff
    _inputs: dict[str, Partitions[Any]] = field(default_factory=dict)
    _empty: dict[str, Any] = field(default_factory=dict)  # by input: its columns, without rows

    def __post_init__(self) -> None:
        self._batches = Partitions[Batch](self._within("batches"))
        self._summaries = Partitions[_Summary](self._within("summaries"))

    def __len__(self) -> int:
        return len(self.users.bounds) - 1

    def partition_by_shard(self, name: str, chunks: Iterable[Rows], asked: Ints, codes: int) -> None:
        """Store events or grades by shard. All user codes are below `codes`, and `asked` has the codes of `users`."""
        bounds = self.users.bounds
        # Other users are dealt out evenly, with indices past those of any user who is asked about.
        index, shard = np.divmod(np.arange(codes, dtype=np.int32), len(self))
        index += np.diff(bounds).max()
        shard[asked] = self.users.batch_of
        index[asked] = np.arange(len(asked)) - bounds[self.users.batch_of]

        def pieces_of(chunk: Rows) -> list[tuple[int, Rows]]:
            user = as_indices(chunk.user)
            in_shard = replace(chunk, user=looked_up(index, user))
            return [(number, in_shard[rows]) for number, rows in by_batch(user, shard)]

        # A stream's chunks are in memory only while they are worked on.
        threads = len(chunks) if isinstance(chunks, list) else 2
        self._store(name, in_parallel(pieces_of, chunks, most=threads))

    def partition_impressions(self, chunks: Iterable[pl.DataFrame]) -> None:
        def pieces_of(chunk: pl.DataFrame) -> list[tuple[int, pl.DataFrame]]:
            user = self.users.ids.encode(chunk["user"])
            return [(number, chunk[rows]) for number, rows in by_batch(user, self.users.batch_of)]

        self._store("impressions", map(pieces_of, chunks))

    def cut(self, number: int) -> None:
        """Make one shard's batch. Calling it again overwrites that shard's results, and touches no others."""
        shard = self._shard(number)
        graded_pairs = int(np.count_nonzero(shard.graded.grade != UNGRADED))
        shard, of_eligibility = without_ineligible(shard, self.task)
        cut = self.task.cut(shard)
        user_scores, counted = {}, {}
        for name in self.rules.baselines:
            baseline = BASELINES[name]()
            if scores := baseline.score_by_user(shard):
                user_scores[name] = scores
            matrix = baseline.count(shard, self.task)
            if matrix is not None:
                counted[name] = matrix
        batch = replace(cut.batch, user_scores=user_scores).reindexed()
        if self.catalogue.eligibility and batch.eligible_at is None:
            batch = replace(batch, eligible_at=np.full(len(batch), self.rules.cutoff or 0))
        self._batches.put(number, replace(batch, catalogue=_NO_CATALOGUE))

        users = _users_of(batch)
        is_scored = users["is_scored"].to_numpy()
        scored = int(is_scored.sum())
        history = shard.derived(History)
        counts = cut.counts | {
            "users": scored,
            "users_with_nothing_relevant": len(shard.user_ids) - cut.ungraded_users - scored,
            "relevant_pairs": len(batch.relevant),
            "relevant_pairs_outside_catalogue": int((batch.relevant.item >= self.catalogue.size).sum()),
        }
        counts |= {name: counts.get(name, 0) + count for name, count in of_eligibility.items()}
        if batch.outcomes:
            counts["users_with_outcome_only"] = int(users["is_judged"].sum()) - scored
        if shard.events is not None:
            counts["users_cold"] = int((users["history_items"].to_numpy()[is_scored] == 0).sum())
            counts["recent_users"] = history.recent_users
        if batch.is_repeat is not None:
            counts["repeat_pairs"] = int(batch.is_repeat.sum())
            counts["new_pairs"] = int((~batch.is_repeat).sum())
        requests = None
        if batch.request_ids is not None:
            requests = batch.keys()
            counts["requests"] = int(batch.is_scored.sum())
        highest_grade = float(batch.grade.max(initial=0))
        summary = _Summary(users, requests, history.popularity, counted, counts, highest_grade, graded_pairs)
        self._summaries.put(number, summary)

    def finish(self, name: str) -> CodedSplit:
        """Add up the shards' summaries, and free their rows."""
        users_by_item = np.zeros(len(self.catalogue.items), dtype=np.int64)
        counts = Counter[str]()
        highest_grade = 0.0
        graded_pairs = 0
        counted: dict[str, csr_array] = {}
        numbers: list[int] = []
        users, requests = [], []
        for number in range(len(self)):
            [summary] = self._summaries[number]
            users_by_item[: len(summary.popularity)] += summary.popularity
            counts.update(summary.counts)
            highest_grade = max(highest_grade, summary.highest_grade)
            graded_pairs += summary.graded_pairs
            for baseline, matrix in summary.counted.items():
                counted[baseline] = counted[baseline] + matrix if baseline in counted else matrix
            is_last_chance = not numbers and number == len(self) - 1  # A split has at least one batch.
            if len(summary.users) or is_last_chance:
                numbers.append(number)
                users.append(summary.users)
                if summary.requests is not None:
                    requests.append(summary.requests)
            for partitions in (*self._inputs.values(), self._summaries):
                partitions.drop(number)

        keys = {"user": Keys.of([rows["user_id"] for rows in users])}
        need_user = False
        if requests:
            keys["request"], need_user = _request_keys(requests)
        return CodedSplit(
            name=name,
            task=self.task,
            rules=self.rules,
            catalogue=replace(self.catalogue, popularity=users_by_item, recent_users=counts["recent_users"]),
            stored=self._batches,
            numbers=numbers,
            users=pl.concat(users),
            keys=keys,
            counted={baseline: _as_scores(matrix) for baseline, matrix in counted.items()},
            counts={**counts, "catalogue_items": self.catalogue.size},
            highest_grade=highest_grade,
            graded_pairs=graded_pairs,
            requests_need_user=need_user,
        )

    def _shard(self, number: int) -> Shard:
        first, end = self.users.bounds[number : number + 2].tolist()
        pieces = {name: stored[number] or [self._empty[name]] for name, stored in self._inputs.items()}
        no_grades = [Graded(_NO_CODES, _NO_CODES, grade=np.empty(0))]
        graded = _joined(pieces.get("graded") or no_grades)
        if self.rules.outcomes:
            by_outcome = [
                _joined(pieces.get(outcome_input(name)) or no_grades) for name in self.rules.outcomes
            ]
            graded = with_outcomes(graded, by_outcome)
        return Shard(
            user_ids=self.users.ids.ids.slice(first, end - first),
            events=_joined(pieces["events"]) if "events" in pieces else None,
            graded=graded.merged(),
            catalogue=self.catalogue,
            rules=self.rules,
            last_events=None if self.last_events is None else self.last_events[first:end],
            impressions=pl.concat(pieces["impressions"]) if "impressions" in pieces else None,
            request_ids=self.request_ids,
        )

    def _store(self, name: str, chunks: Iterable[list[tuple[int, Any]]]) -> None:
        partitions = Partitions[Any](self._within(name))
        for pieces in chunks:
            for number, piece in pieces:
                partitions.add(number, piece)
            if pieces:
                _, example = pieces[0]
                self._inputs[name] = partitions
                self._empty[name] = example[np.arange(0)]
        if name == "events" and name not in self._inputs:
            self._inputs[name] = partitions
            self._empty[name] = Events(_NO_CODES, _NO_CODES, np.arange(0))

    def _within(self, name: str) -> Path | None:
        return self.folder and self.folder / name


def _users_of(batch: Batch) -> pl.DataFrame:
    """Return `user_id`, `history_items`, `is_scored` and `is_judged` for each user of a batch."""
    first, _ = runs(batch.users)
    history_items = np.zeros(len(first), dtype=np.int64)
    if batch.history_items is not None:
        history_items = batch.history_items[first]
    flags = {
        name: np.bincount(batch.users[of_requests], minlength=len(first)) > 0
        for name, of_requests in (("is_scored", batch.is_scored), ("is_judged", batch.is_judged))
    }
    return pl.DataFrame({"user_id": batch.user_ids.gather(first), "history_items": history_items, **flags})


def _request_keys(batches: list[pl.DataFrame]) -> tuple[Keys, bool]:
    """Return the keys of each batch's requests, and whether they hold the user too, as users share an id."""
    keys = Keys.of([rows["request_id"] for rows in batches])
    if keys.ids.ids.n_unique() == len(keys.ids):
        return keys, False
    key = with_user(pl.col("user_id"), pl.col("request_id"))
    return Keys.of([rows.select(key).to_series() for rows in batches]), True


def _joined(pieces: list[_Rows]) -> _Rows:
    if len(pieces) == 1:
        return pieces[0]
    columns = {name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in pieces[0].columns}
    return replace(pieces[0], **columns)


def _as_scores(matrix: "csr_array") -> Scores:
    matrix.sort_indices()
    row = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    pairs = Pairs(row, matrix.indices.astype(np.int32, copy=False), matrix.shape[0])
    return Scores(pairs, matrix.data.astype(float))
