"""Events and grades, in any order → a split. Users are sorted out into shards, and a task cuts each."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints, runs, slices_of_weight
from eval_core.common.ids import Vocabulary
from eval_core.common.parallel import in_parallel
from eval_core.engine.partitions import Partitions, by_batch
from eval_core.engine.split import CodedSplit, Keys, with_user
from eval_core.ranking.batch import Batch, Catalogue, Scores
from eval_core.ranking.pairs import Pairs
from eval_core.tasks.history import popularity
from eval_core.tasks.shard import Events, Graded, Rows, Rules, Shard, Task

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The rows of events, relevance and impressions at which a shard ends.
BATCH_ROWS = 4_000_000
_NO_CODES = np.empty(0, dtype=np.int32)
_NO_CATALOGUE = Catalogue(Vocabulary(pl.Series([])), 0, _NO_CODES)

_Rows = TypeVar("_Rows", bound=Rows)


@dataclass(frozen=True)
class _Summary:
    """What the whole split needs to know of one shard."""

    users: pl.DataFrame
    requests: pl.DataFrame | None
    popularity: Ints
    tables: dict[str, "csr_array"]
    counts: dict[str, int]


def shard_bounds(rows: Ints, all_rows: int, most_users: int, most_rows: int = BATCH_ROWS) -> Ints:
    """Cut users, given their rows, into shards. `all_rows` includes those of users who only have history."""
    weight = np.maximum(most_rows, (rows * (most_users * max(1, all_rows / rows.sum()))).astype(np.int64))
    ends = [part.stop for part in slices_of_weight(weight, most_rows * most_users)]
    return np.array([0, *ends, *ends[-1:] * (all_rows // most_rows - len(ends))])


@dataclass
class Splitting:
    """Call `sort_out` for each input, then `cut` for each shard, in any process, and then `finish`."""

    task: Task
    rules: Rules
    catalogue: Catalogue
    users: Keys  # those who may have a request, by shard
    folder: Path | None = None
    request_ids: pl.Series | None = None  # where they are given
    _inputs: dict[str, Partitions[Any]] = field(default_factory=dict)
    _empty: dict[str, Any] = field(default_factory=dict)  # by input: its columns, without rows

    def __post_init__(self) -> None:
        self._batches = Partitions[Batch](self._within("batches"))
        self._summaries = Partitions[_Summary](self._within("summaries"))

    def __len__(self) -> int:
        return len(self.users.bounds) - 1

    def sort_out(self, name: str, chunks: Iterable[Rows], asked: Ints, codes: int) -> None:
        """Store `events` or `graded`. Their users have codes below `codes`, and `asked` has those of `users`."""
        bounds, shards = self.users.bounds, len(self)
        # Other users are dealt out evenly, with indices past those of any user who is asked about.
        index, shard = np.divmod(np.arange(codes, dtype=np.int32), shards)
        index += np.diff(bounds).max()
        shard = shard.astype(self.users.batch_of.dtype)
        shard[asked], index[asked] = self.users.batch_of, np.arange(len(asked)) - bounds[self.users.batch_of]

        def pieces(chunk: Rows) -> list[tuple[int, Rows]]:
            parts = ((number, chunk[rows]) for number, rows in by_batch(shard.take(chunk.user)))
            return [(number, replace(own, user=index.take(own.user))) for number, own in parts]

        self._store(name, in_parallel(pieces, chunks, most=len(chunks) if isinstance(chunks, list) else 2))

    def sort_out_impressions(self, chunks: Iterable[pl.DataFrame]) -> None:
        shards = ((chunk, self.users.batch_of[self.users.ids.encode(chunk["user"])]) for chunk in chunks)
        self._store(
            "impressions",
            ([(number, chunk[rows]) for number, rows in by_batch(own)] for chunk, own in shards),
        )

    def cut(self, number: int) -> None:
        """Safe to repeat: it overwrites its own results, and touches no others."""
        shard = self._shard(number)
        cut = self.task.cut(shard)
        batch = cut.batch.alone()
        self._batches.put(number, replace(batch, catalogue=_NO_CATALOGUE))

        first, _ = runs(batch.users)
        items = (
            np.zeros(len(first), dtype=np.int64)
            if batch.history_items is None
            else batch.history_items[first]
        )
        is_scored = np.bincount(batch.users[batch.is_scored], minlength=len(first)) > 0
        users = {"user_id": batch.user_ids.gather(first), "history_items": items, "is_scored": is_scored}
        recent, recent_users = popularity(shard)
        # A user who only has impressions had no events to grade.
        active = (
            len(shard.user_ids)
            if shard.impressions is None or self.rules.only_shown
            else len(np.unique(shard.graded.user))
        )
        counts = cut.counts | {
            "users": int(is_scored.sum()),
            "users_with_nothing_relevant": active - int(is_scored.sum()),
            "relevant_pairs": len(batch.relevant),
            "relevant_pairs_outside_catalogue": int((batch.relevant.item >= self.catalogue.size).sum()),
        }
        if shard.events is not None:
            counts |= {"users_cold": int((is_scored & (items == 0)).sum()), "recent_users": recent_users}
        if batch.is_repeat is not None:
            counts |= {"repeat_pairs": int(batch.is_repeat.sum()), "new_pairs": int((~batch.is_repeat).sum())}
        requests = None if batch.request_ids is None else batch.keys()
        if requests is not None:
            counts["requests"] = int(batch.is_scored.sum())
        self._summaries.put(number, _Summary(pl.DataFrame(users), requests, recent, cut.tables, counts))

    def finish(self, name: str) -> CodedSplit:
        recent, counts = np.zeros(len(self.catalogue.items), dtype=np.int64), Counter[str]()
        numbers, users, requests, tables = list[int](), [], [], dict[str, Any]()
        for number in range(len(self)):
            [summary] = self._summaries[number]
            recent[: len(summary.popularity)] += summary.popularity
            counts.update(summary.counts)
            tables = {
                name: tables[name] + own if name in tables else own for name, own in summary.tables.items()
            }
            if len(summary.users) or (not numbers and number == len(self) - 1):
                numbers.append(number)
                users.append(summary.users)
                requests += [] if summary.requests is None else [summary.requests]
            for partitions in (*self._inputs.values(), self._summaries):
                partitions.drop(number)

        keys, need_user = {"user": Keys.of([own["user_id"] for own in users])}, False
        if requests:
            keys["request"] = Keys.of([own["request_id"] for own in requests])
            if need_user := keys["request"].ids.ids.n_unique() < len(keys["request"].ids):
                both = with_user(pl.col("user_id"), pl.col("request_id"))
                keys["request"] = Keys.of([own.select(both).to_series() for own in requests])
        return CodedSplit(
            name=name,
            task=self.task,
            rules=self.rules,
            catalogue=replace(self.catalogue, popularity=recent, recent_users=counts["recent_users"]),
            stored=self._batches,
            numbers=numbers,
            users=pl.concat(users),
            keys=keys,
            tables={name: _as_scores(own) for name, own in tables.items()},
            counts={**counts, "catalogue_items": self.catalogue.size},
            requests_need_user=need_user,
        )

    def _shard(self, number: int) -> Shard:
        first, end = self.users.bounds[number : number + 2].tolist()
        pieces = {name: own[number] or [self._empty[name]] for name, own in self._inputs.items()}
        return Shard(
            user_ids=self.users.ids.ids.slice(first, end - first),
            events=_joined(pieces["events"]) if "events" in pieces else None,
            graded=_joined(pieces.get("graded") or [Graded(_NO_CODES, _NO_CODES, grade=np.empty(0))]),
            catalogue=self.catalogue,
            rules=self.rules,
            impressions=pl.concat(pieces["impressions"]) if "impressions" in pieces else None,
            request_ids=self.request_ids,
        )

    def _store(self, name: str, chunks: Iterable[list[tuple[int, Any]]]) -> None:
        partitions = Partitions[Any](self._within(name))
        for pieces in chunks:
            for number, piece in pieces:
                partitions.add(number, piece)
            if pieces:
                self._inputs[name], self._empty[name] = partitions, pieces[0][1][np.arange(0)]
        if name == "events" and name not in self._inputs:
            self._inputs[name], self._empty[name] = partitions, Events(_NO_CODES, _NO_CODES, np.arange(0))

    def _within(self, name: str) -> Path | None:
        return self.folder and self.folder / name


def _joined(pieces: list[_Rows]) -> _Rows:
    if len(pieces) == 1:
        return pieces[0]
    present = [name for name, own in vars(pieces[0]).items() if own is not None]
    return replace(
        pieces[0], **{name: np.concatenate([getattr(own, name) for own in pieces]) for name in present}
    )


def _as_scores(matrix: "csr_array") -> Scores:
    matrix.sort_indices()
    seed = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    return Scores(
        Pairs(seed, matrix.indices.astype(np.int32, copy=False), matrix.shape[0]), matrix.data.astype(float)
    )
