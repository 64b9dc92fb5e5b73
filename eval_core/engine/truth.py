"""Relevance, history and a catalogue that were split already → a split."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Ints, looked_up, mark, stable_order
from eval_core.common.ids import UNKNOWN, Vocabulary, are_scattered, common_type, id_runs
from eval_core.common.parallel import in_parallel
from eval_core.engine.audiences import by_audience, eligible_catalogue, with_eligibility
from eval_core.engine.catalogue import catalogue_of, with_attributes, with_exclusions
from eval_core.engine.coded_split import CodedSplit, Keys, with_user
from eval_core.engine.splitting import BATCH_ROWS, Splitting, outcome_input, shard_bounds
from eval_core.errors import InputError
from eval_core.ranking.batch import Catalogue
from eval_core.ranking.candidates import CATALOGUE, Candidates
from eval_core.ranking.eligibility import EARLIEST, LATEST
from eval_core.readers.eligibility import EligibilityTable
from eval_core.readers.id_overlap import check_shared, check_spelling
from eval_core.readers.tables.checked import CHUNK_ROWS
from eval_core.tasks import Task
from eval_core.tasks.baselines import POPULAR_DAYS
from eval_core.tasks.causes import ELIGIBILITY
from eval_core.tasks.given import GivenRequests, GivenSeeds, GivenSlates
from eval_core.tasks.shard import DAY, Events, Graded, Rules

# A history ends before its last hundredth of rows where those come after so long a silence.
_STRAY_AFTER = 7 * DAY

Chunk = TypeVar("Chunk")


@dataclass(frozen=True)
class Named:
    """Checked rows, and what to call them in a message."""

    name: str
    rows: pl.DataFrame
    counts: Mapping[str, int] = field(default_factory=dict)  # of what was dropped when they were read


@dataclass(frozen=True)
class _CodedHistory:
    chunks: list[Events]
    events_per_user: Ints
    has_events: Bools  # by item
    moments: Ints | None  # of all the events


@dataclass(frozen=True)
class GivenSplit:
    """A split that a user made. Without a catalogue, that is every item of the relevance and the history."""

    relevance: Named
    history: Named | None = None
    catalogue: Named | None = None
    items: Named | None = None
    candidates: Candidates = CATALOGUE
    outcomes: Mapping[str, Named] = field(default_factory=dict)  # their rows with a grade above 0
    eligibility: EligibilityTable | None = None  # whose rows hold at any time

    def coded(self, rules: Rules, batch_users: int, most_rows: int = BATCH_ROWS) -> CodedSplit:
        if self.relevance.rows.is_empty():
            raise InputError(_nothing_relevant(self.relevance.name, {}))
        graded_tables = {"graded": self.relevance} | {
            outcome_input(name): table for name, table in self.outcomes.items()
        }
        rows = self._graded_rows()
        users, user, rows_per_user = _coded(rows[self._role])
        catalogue = self._catalogue(rows)
        counts: dict[str, int] = {}
        if self.eligibility:
            catalogue, counts = with_eligibility(catalogue, self.eligibility, users.ids)
            order = by_audience(catalogue)
            users = Vocabulary(users.ids.gather(order))
            user = np.argsort(order).astype(np.int32)[user]
            rows_per_user = rows_per_user[order]
        request_ids = occasion = None
        if self._role == "user" and "request" in rows.columns:
            request_ids, occasion = _requests(rows, user)

        def graded_in(chunk: slice) -> Graded:
            item = catalogue.items.encode(rows["item"][chunk])
            occasions = None if occasion is None else occasion[chunk]
            return Graded(user[chunk], item, occasions, grade=rows["grade"][chunk].to_numpy())

        history = None
        if self.history:
            history = self._coded_history(self.history, users, catalogue)
            rows_per_user += history.events_per_user[: len(users)]
            catalogue = replace(catalogue, has_history=history.has_events)
            if history.moments is not None and len(history.moments):
                end = _end_of(history.moments) + 1
                rules = replace(rules, popular_during=(end - POPULAR_DAYS * DAY, end))
                counts["history_rows_in_future"] = int(np.count_nonzero(history.moments >= end))

        all_rows = len(rows) + (len(self.history.rows) if self.history else 0)
        bounds = shard_bounds(rows_per_user, all_rows, batch_users, most_rows)
        splitting = Splitting(self._task, rules, catalogue, Keys(users, bounds), None, request_ids)
        asked = np.arange(len(users))
        first = 0
        for name, table in graded_tables.items():
            splitting.partition_by_shard(
                name, _in_chunks(graded_in, len(table.rows), first), asked, len(users)
            )
            first += len(table.rows)
        if history:
            splitting.partition_by_shard("events", history.chunks, asked, len(history.events_per_user))
        list(in_parallel(splitting.cut, range(len(splitting)), most=len(splitting)))
        split = splitting.finish(self.relevance.name)
        if not split.counts["users"]:
            raise InputError(_nothing_relevant(split.name, split.counts))
        counts["relevance_rows_merged"] = len(self.relevance.rows) - split.graded_pairs
        keys = {"request": split.keys["user"]} if self._role == "request" else split.keys
        tables = filter(None, (*graded_tables.values(), self.history, self.catalogue, self.items))
        return replace(split, keys=keys).with_counts(counts, *(table.counts for table in tables))

    @property
    def _role(self) -> str:
        """The column that stands for users. Requests or seeds without a user are each their own cluster."""
        return next(role for role in ("user", "request", "seed") if role in self.relevance.rows.columns)

    @property
    def _task(self) -> Task:
        if self.candidates.is_catalogue:
            return GivenSeeds() if self._role == "seed" else GivenRequests()
        if self._role == "seed":
            raise InputError(
                f"{self.relevance.name} has a ranking for each seed item, but shown items must belong to a request. "
                "Name the seed column as the request, or leave `candidates` out."
            )
        return GivenSlates()

    def _graded_rows(self) -> pl.DataFrame:
        """Return the rows of the relevance, and after them those of each outcome."""
        relevance = self.relevance
        if not self.outcomes:
            return relevance.rows
        ids = [role for role in relevance.rows.columns if role != "grade"]
        for table in self.outcomes.values():
            if table.rows.columns != relevance.rows.columns:
                raise InputError(
                    f"{table.name} does not have the same id columns as {relevance.name}, whose rows are by "
                    f"{' and '.join(ids)}. Give both tables the same id columns."
                )
            for role in ids:
                known = Vocabulary.of(relevance.rows[role])
                # A request may well have only one kind of event, but some user and some item will have both.
                check = check_shared if role in ("user", "item") and len(table.rows) else check_spelling
                check(role, table.rows[role].unique(), table.name, known, relevance.name)
        tables = [relevance.rows, *(table.rows for table in self.outcomes.values())]
        return pl.DataFrame([pl.concat(common_type(*columns)) for columns in zip(*tables, strict=True)])

    def _catalogue(self, rows: pl.DataFrame) -> Catalogue:
        relevance = self.relevance
        graded = Vocabulary.of(rows["item"])
        known = [graded.ids]
        if self._role == "seed":
            known.append(Vocabulary.of(rows["seed"]).ids)
        if self.history:
            in_history = Vocabulary.of(self.history.rows["item"]).ids
            check_spelling("item", in_history, self.history.name, graded, relevance.name)
            known.append(in_history)
        listed = None
        if self.catalogue:
            listed = self.catalogue.rows["item"].unique(maintain_order=True)
            check_shared("item", listed, self.catalogue.name, graded, relevance.name)
        if self.eligibility:
            check_shared("item", self.eligibility.item_ids, self.eligibility.name, graded, relevance.name)
            catalogue = eligible_catalogue(self.eligibility, (EARLIEST, LATEST), listed, known)
        elif listed is not None:
            catalogue = with_exclusions(catalogue_of([listed], known), known)
        else:
            catalogue = catalogue_of(known)
        if self.items:
            return with_attributes(catalogue, self.items.rows, self.items.name, relevance.name)
        return catalogue

    def _coded_history(self, history: Named, users: Vocabulary, catalogue: Catalogue) -> _CodedHistory:
        """Code the history. Users who are not in the relevance get codes after those who are."""
        history_users, user, rows_per_user = _coded(history.rows["user"])
        if self._role == "seed":  # A seed is no user, though it may have the same id.
            code = np.full(len(history_users), UNKNOWN, dtype=np.int32)
        else:
            check_spelling("user", history_users.ids, history.name, users, self.relevance.name)
            code = users.encode(history_users.ids)
        is_other = code == UNKNOWN
        code[is_other] = len(users) + np.arange(is_other.sum())
        events_per_user = np.zeros(len(users) + is_other.sum(), dtype=np.int64)
        events_per_user[code] = rows_per_user
        moments = history.rows["time"].dt.epoch("us").to_numpy() if "time" in history.rows.columns else None
        has_events = np.zeros(len(catalogue.items), dtype=bool)

        def events_in(chunk: slice) -> Events:
            item = catalogue.items.encode(history.rows["item"][chunk])
            mark(item, is_present=has_events)
            return Events(looked_up(code, user[chunk]), item, None if moments is None else moments[chunk])

        return _CodedHistory(_in_chunks(events_in, len(user)), events_per_user, has_events, moments)


def _in_chunks(make: Callable[[slice], Chunk], rows: int, first: int = 0) -> list[Chunk]:
    """Call `make` on each chunk of `rows` rows from the row `first` on, on all cores."""
    end = first + rows
    chunks = [slice(start, min(start + CHUNK_ROWS, end)) for start in range(first, end, CHUNK_ROWS)]
    return list(in_parallel(make, chunks, most=len(chunks)))


def _coded(ids: pl.Series) -> tuple[Vocabulary, Ints, Ints]:
    """Return the distinct ids, each row's code, and each code's number of rows."""
    if are_scattered(ids):
        vocabulary = Vocabulary.of(ids)
        codes = np.concatenate(_in_chunks(lambda chunk: vocabulary.encode(ids[chunk]), len(ids)))
        return vocabulary, codes, np.bincount(codes)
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
        _, pair, _ = _coded(both)
        _, example, request = np.unique(pair, return_index=True, return_inverse=True)
    order = stable_order(user[example])
    return rows["request"].gather(example[order]), np.argsort(order).astype(np.int32)[request]


def _end_of(moments: Ints) -> int:
    """Return the time of the last event that is neither in the future nor among a few strays long after the rest."""
    past = moments[moments <= time.time() * 1e6 + DAY]
    past = past if len(past) else moments
    kept = len(past) - len(past) // 100 - 1
    last = np.sort(np.partition(past, kept)[kept:])
    return int(last[np.append(np.diff(last) > _STRAY_AFTER, True).argmax()])


def _nothing_relevant(name: str, counts: dict[str, int]) -> str:
    if counts.get("relevant_pairs_ineligible"):
        return f"No relevant item of {name} is eligible and unseen, so nobody can be scored. {ELIGIBILITY.remedy}"
    if counts.get("relevant_pairs_seen"):
        return (
            f"Every relevant item of {name} is in the history, so nobody can be scored. "
            "Pass only the training rows as the history, or keep seen items: `keep_seen=True` in Python, or "
            "--keep-seen on the command line."
        )
    return f"{name} has no row with a grade above 0, so nobody can be scored. Check its grades and any minimum rating."
