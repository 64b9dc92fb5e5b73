"""Relevance, history and a catalogue that were split already → a split."""

import time
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints, stable_order
from eval_core.common.ids import UNKNOWN, Vocabulary, id_runs
from eval_core.common.parallel import in_parallel
from eval_core.engine.catalogue import catalogue_of, with_attributes, with_exclusions
from eval_core.engine.split import CodedSplit, Keys, with_user
from eval_core.engine.splitting import BATCH_ROWS, Splitting, shard_bounds
from eval_core.errors import InputError
from eval_core.ranking.batch import Catalogue
from eval_core.readers.overlap import check_shared, check_spelling
from eval_core.readers.tables.checked import CHUNK_ROWS
from eval_core.tasks import Task
from eval_core.tasks.baselines import POPULAR_DAYS
from eval_core.tasks.shard import DAY, Events, Graded, Rows, Rules

# A history ends before its last hundredth of rows where those come after so long a silence.
_STRAY_AFTER = 7 * DAY


@dataclass(frozen=True)
class Named:
    """Checked rows, and what to call them in a message."""

    name: str
    rows: pl.DataFrame


@dataclass(frozen=True)
class OwnSplit:
    """A user's own split. Without a catalogue, that is every item of the relevance and the history."""

    relevance: Named
    history: Named | None = None
    catalogue: Named | None = None
    items: Named | None = None

    def coded(self, task: Task, rules: Rules, batch_users: int, most_rows: int = BATCH_ROWS) -> CodedSplit:
        rows = self.relevance.rows
        if rows.is_empty():
            raise InputError(_nothing_relevant(self.relevance.name, {}))
        # Requests without a user are each their own cluster.
        role = "user" if "user" in rows.columns else "request"
        users, user, weight = _coded(rows[role])
        request_ids, unit = (
            _requests(rows, user) if {"user", "request"} <= set(rows.columns) else (None, None)
        )
        catalogue = self._catalogue()
        graded = Graded(user, catalogue.items.encode(rows["item"]), unit, grade=rows["grade"].to_numpy())
        events, counts = None, dict[str, int]()
        if self.history:
            events = self._events(self.history, users, catalogue)
            weight += np.bincount(events.user, minlength=len(users))[: len(users)]
            catalogue = replace(
                catalogue, has_history=np.bincount(events.item, minlength=len(catalogue.items)) > 0
            )
            if events.time is not None and len(events):
                end = _end_of(events.time) + 1
                rules = replace(rules, popular_during=(end - POPULAR_DAYS * DAY, end))
                counts["history_rows_in_future"] = int((events.time >= end).sum())

        bounds = shard_bounds(weight, len(graded) + len(events or ()), batch_users, most_rows)
        splitting, asked = (
            Splitting(task, rules, catalogue, Keys(users, bounds), None, request_ids),
            np.arange(len(users)),
        )
        splitting.partition_by_shard("graded", _in_chunks(graded), asked, len(users))
        if events is not None:
            splitting.partition_by_shard(
                "events", _in_chunks(events), asked, int(events.user.max(initial=len(users))) + 1
            )
        list(in_parallel(splitting.cut, range(len(splitting)), most=len(splitting)))
        split = splitting.finish(self.relevance.name)
        if not split.counts["users"]:
            raise InputError(_nothing_relevant(split.name, split.counts))
        keys = split.keys if role == "user" else {"request": split.keys["user"]}
        return replace(split, keys=keys, counts=split.counts | counts)

    def _catalogue(self) -> Catalogue:
        relevance, graded = self.relevance, Vocabulary.of(self.relevance.rows["item"])
        logged = [graded.ids]
        if self.history:
            logged.append(Vocabulary.of(self.history.rows["item"]).ids)
            check_spelling("item", logged[-1], self.history.name, graded, relevance.name)
        catalogue = catalogue_of(logged)
        if self.catalogue:
            listed = self.catalogue.rows["item"].unique(maintain_order=True)
            check_shared("item", listed, self.catalogue.name, graded, relevance.name)
            catalogue = with_exclusions(catalogue_of([listed], logged), logged)
        return (
            with_attributes(catalogue, self.items.rows, self.items.name, relevance.name)
            if self.items
            else catalogue
        )

    def _events(self, history: Named, users: Vocabulary, catalogue: Catalogue) -> Events:
        """Users who are not in the relevance get codes after those who are."""
        earlier, user, _ = _coded(history.rows["user"])
        check_spelling("user", earlier.ids, history.name, users, self.relevance.name)
        code = users.encode(earlier.ids)
        code[code == UNKNOWN] = len(users) + np.arange((code == UNKNOWN).sum())
        moments = history.rows["time"].dt.epoch("us").to_numpy() if "time" in history.rows.columns else None
        return Events(code.take(user), catalogue.items.encode(history.rows["item"]), moments)


def _in_chunks(rows: Rows) -> list[Rows]:
    return [rows[first : first + CHUNK_ROWS] for first in range(0, len(rows), CHUNK_ROWS)]


def _coded(ids: pl.Series) -> tuple[Vocabulary, Ints, Ints]:
    """Return the distinct ids, each row's code, and each code's number of rows."""
    heads, lengths = id_runs(ids)
    vocabulary = Vocabulary.of(heads)
    codes = vocabulary.encode(heads)
    return vocabulary, np.repeat(codes, lengths), np.bincount(codes, lengths).astype(np.int64)


def _requests(rows: pl.DataFrame, user: Ints) -> tuple[pl.Series, Ints]:
    """Number the requests user by user. Return their ids, and each row's number."""
    requests, request, _ = _coded(rows["request"])
    example = np.empty(len(requests), dtype=np.int64)
    example[request] = np.arange(len(rows))
    if (user[example][request] != user).any():
        both = rows.select(request=with_user(pl.col("user"), pl.col("request")))["request"]
        _, example, request = np.unique(_coded(both)[1], return_index=True, return_inverse=True)
    order = stable_order(user[example])
    return rows["request"].gather(example[order]), np.argsort(order).astype(np.int32)[request]


def _end_of(moments: Ints) -> int:
    """Return the time of the last event that is neither in the future nor astray."""
    past = moments[moments <= time.time() * 1e6 + DAY]
    past = past if len(past) else moments
    kept = len(past) - len(past) // 100 - 1
    last = np.sort(np.partition(past, kept)[kept:])
    return int(last[np.append(np.diff(last) > _STRAY_AFTER, True).argmax()])


def _nothing_relevant(name: str, counts: dict[str, int]) -> str:
    if counts.get("relevant_pairs_seen"):
        return (
            f"Every relevant item of {name} is in the history, so nobody can be scored. "
            "Pass only the training rows as the history, or keep seen items."
        )
    return f"{name} has no row with a grade above 0, so nobody can be scored. Check its grades and any minimum rating."
