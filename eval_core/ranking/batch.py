"""What is known about a batch of requests before any model is asked."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Floats, Ints, runs, slices_of_weight, starts_run
from eval_core.common.categories import one_spelling
from eval_core.common.hashes import Bits, hash_ids
from eval_core.common.ids import UNKNOWN, Vocabulary
from eval_core.common.spelling import mapped_column
from eval_core.errors import InputError
from eval_core.ranking.eligibility import Eligibility
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.seen import Seen
from eval_core.ranking.shelves import Offer, Shelf, Shelves

_Column = TypeVar("_Column", Ints, Bools, pl.Series, "Contexts")


@dataclass(frozen=True)
class Catalogue:
    """Every item that has a code.

    Codes below `size` are the catalogue proper: the pool for negatives, baselines and scorers. Higher
    codes are relevant or seen items outside it. The order of codes carries no meaning.
    """

    items: Vocabulary
    size: int
    popularity: Ints  # per code: `popular`'s score, the distinct users of recent history
    recent_users: int = 0  # all the users of that history
    has_history: Bools | None = None  # per code
    attributes: pl.DataFrame = field(default_factory=pl.DataFrame)  # a row per code: `title` and the others
    # Per code: the log or the truth has it, and a declared catalogue does not.
    is_excluded: Bools | None = None
    eligibility: Eligibility | None = None
    _respelled: dict[str, pl.Series] = field(default_factory=dict, init=False)  # by attribute

    def is_inside(self, code: Ints) -> Bools:
        """Return whether each code, which may be UNKNOWN, is that of an item of the catalogue proper."""
        is_inside: Bools = (code != UNKNOWN) & (code < self.size)
        return is_inside

    def excluded_rows(self, item: Ints) -> Ints:
        """Return the rows of `item` that hold an excluded item, which may not be recommended."""
        if self.is_excluded is None:
            return np.empty(0, dtype=np.int64)
        rows = np.flatnonzero(item >= self.size)
        return rows[self.is_excluded[item[rows]]]

    def ineligible(self, offer: Offer) -> Bools:
        """Per code, whether it leaves every list of a shelf. An item that nobody knows stays, and wastes its slot."""
        is_ineligible = ~offer.is_offered
        is_ineligible[self.size :] &= False if self.is_excluded is None else self.is_excluded[self.size :]
        return is_ineligible

    @cached_property
    def id_hashes(self) -> Bits:
        return hash_ids(self.items.ids)

    @cached_property
    def text_rank(self) -> Ints:
        """Per code, its place among the ids as text. That order settles whatever must not depend on the codes."""
        return self.items.ids.cast(pl.String).rank("ordinal").to_numpy().astype(np.int32)

    def attribute(self, name: str) -> pl.Series:
        """Return an attribute, whatever the case and the punctuation of its name. `Kitchen` is `kitchen`."""
        if name not in self._respelled:
            column = mapped_column(self.attributes.columns, name) or name
            self._respelled[name] = one_spelling(self.attributes[column])
        return self._respelled[name]

    def weights(self, name: str, item: Ints) -> pl.Series:
        """Return an attribute of these items as numbers, with 0 where one has none."""
        given = self.attribute(name).gather(item)
        numbers = (
            given.cast(pl.Float64, strict=False) if not given.dtype.is_nested() else given.is_null() * np.nan
        )
        if (bad := given.is_not_null() & ~(numbers.is_finite() & (numbers >= 0)).fill_null(False)).any():
            row = bad.arg_true()[0]
            raise InputError(
                f"The item '{self.items.ids[int(item[row])]}' has the {name} '{given[row]}', but a weight must be "
                "a number of 0 or more. Correct the value, or leave such items out of their table with `where`."
            )
        return numbers.fill_null(0)

    def titles(self, item: Ints) -> pl.Series:
        if "title" not in self.attributes.columns:
            return pl.repeat(None, len(item), dtype=pl.String, eager=True).alias("title")
        return self.attributes["title"].gather(item)


@dataclass(frozen=True)
class Scores:
    """A number for each of some pairs."""

    pairs: Pairs
    score: Floats

    def of_requests(self, requests: Ints) -> Self:
        pairs, rows = self.pairs.of_requests(requests)
        return type(self)(pairs, self.score[rows])


class Slates(Scores):
    """The only candidates of each request. The score orders them as they were shown."""


@dataclass(frozen=True)
class Outcome:
    """The pairs that are relevant by one rule. The arrays have an entry per pair, as in a `Batch`."""

    pairs: Pairs
    grade: Floats
    is_repeat: Bools | None = None
    day: Ints | None = None

    def of_requests(self, requests: Ints) -> "Outcome":
        pairs, rows = self.pairs.of_requests(requests)
        return Outcome(pairs, self.grade[rows], _taken(self.is_repeat, rows), _taken(self.day, rows))


class OnShelf(NamedTuple):
    """The part of a batch that shares a shelf."""

    requests: Ints
    pairs: Ints  # the rows of their relevant pairs
    batch: "Batch"


@dataclass(frozen=True)
class Contexts:
    """Each request's latest earlier events: the rows from `start` up to `end`, which requests share."""

    item: Ints
    time: Ints
    start: Ints
    end: Ints

    def __getitem__(self, requests: Ints) -> "Contexts":
        return Contexts(self.item, self.time, self.start[requests], self.end[requests])


@dataclass(frozen=True)
class Batch:
    """Some requests, each user's next to one another. No item is both relevant and seen.

    A request without a relevant item is not scored. It is here for an outcome, its impressions or its shown items.
    """

    user_ids: pl.Series  # per request
    relevant: Pairs
    grade: Floats  # per relevant pair, above 0
    seen: Seen  # what leaves each request's lists and candidates
    catalogue: Catalogue

    request_ids: pl.Series | None = None  # None where the user is the request
    user: Ints | None = None  # per request: its user's index in the stored batch; None where that is its own
    position: Ints | None = None  # per request: its index in the stored batch; None if this is that batch
    history_items: Ints | None = None  # per request: its user's distinct items before the cutoff
    idle: Ints | None = None  # per request: the time from its user's last event to the cutoff
    time: Ints | None = None  # per request, in microseconds since 1970
    day: Ints | None = None  # per relevant pair: the window's day of its first event, from 0
    is_repeat: Bools | None = None  # per relevant pair: whether the user had touched the item before
    seeds: Pairs | None = None  # the items whose neighbours are looked up
    not_relevant: Pairs | None = None  # the items that were judged, with grade 0
    shown: Slates | None = None
    contexts: Contexts | None = None
    impressions: pl.DataFrame | None = None  # of the stored batch's users, for the reward estimate
    # By baseline: the scores that it gave the items of each user of the stored batch.
    user_scores: dict[str, Scores] = field(default_factory=dict)
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    eligible_at: Ints | None = None  # per request: the time that decides which items are eligible
    offer: Offer | None = None  # if it is one shelf. Its `seen` then holds the offer's gaps too

    # What scoring prepared of it last, and for which metrics. A `Split` scores many models alike.
    prepared: dict[object, Any] = field(default_factory=dict, init=False, compare=False)

    def __len__(self) -> int:
        return len(self.user_ids)

    @property
    def positions(self) -> Ints:
        return np.arange(len(self)) if self.position is None else self.position

    @property
    def users(self) -> Ints:
        return self.positions if self.user is None else self.user

    @cached_property
    def is_scored(self) -> Bools:
        return self.relevant.counts > 0

    @cached_property
    def is_judged(self) -> Bools:
        """Per request, whether it is scored or has a relevant item of some outcome."""
        is_judged = self.is_scored
        for outcome in self.outcomes.values():
            is_judged = is_judged | (outcome.pairs.counts > 0)
        return is_judged

    @cached_property
    def negatives(self) -> Ints:
        """Per request, its candidates that are not relevant."""
        if self.shown:
            return self.shown.pairs.counts - self.relevant.counts
        outside = self.relevant.request[self.relevant.item >= self.catalogue.size]
        return self.unseen - self.relevant.counts + np.bincount(outside, minlength=len(self))

    @cached_property
    def unseen(self) -> Ints:
        """Per request, the catalogue items that are eligible and that it has not seen."""
        if self.shelves is None:
            return self._unseen_among(self.offer, self.seen)
        unseen = np.zeros(len(self), dtype=np.int64)
        for shelf in self.shelves:
            unseen[shelf.requests] = self._unseen_among(shelf.offer, shelf.hidden)
        return unseen

    @cached_property
    def shelves(self) -> Shelves | None:
        """The requests grouped by what they may be shown. None without eligibility, or if the batch is one shelf."""
        eligibility = self.catalogue.eligibility
        if eligibility is None or self.eligible_at is None:
            return None
        audience = eligibility.audiences(self.user_ids)
        return Shelves(eligibility, audience, self.eligible_at, self.seen, len(self.catalogue.items))

    def by_shelf(self) -> Iterable[OnShelf]:
        """Return the requests of each shelf as a batch, which any ranker can be asked about."""
        assert self.shelves is not None
        return map(self._on_shelf, self.shelves) if self.shelves.kept is None else self._on_kept_shelves

    def of_outcome(self, name: str | None) -> "Batch":
        """Return the same requests with an outcome's relevant items. None is the relevance itself."""
        return self if name is None else self.with_relevant(self.outcomes[name])

    def with_relevant(self, outcome: Outcome) -> "Batch":
        """Return the same requests with other relevant items."""
        batch = replace(
            self,
            relevant=outcome.pairs,
            grade=outcome.grade,
            is_repeat=outcome.is_repeat,
            day=outcome.day,
            outcomes={},
        )
        vars(batch).update(shelves=self.shelves, unseen=self.unseen)  # They need not be found again.
        return batch

    def keys(self) -> pl.DataFrame:
        """Return `user_id`, and `request_id` where a user is not the request."""
        return pl.DataFrame(
            {"user_id": self.user_ids}
            | ({} if self.request_ids is None else {"request_id": self.request_ids})
        )

    def of_requests(self, requests: Ints) -> "Batch":
        """Return these requests, in order. They remember their places in the stored batch."""
        relevant, rows = self.relevant.of_requests(requests)
        return replace(
            self,
            user_ids=self.user_ids.gather(requests),
            relevant=relevant,
            grade=self.grade[rows],
            seen=self.seen.of_requests(requests),
            request_ids=_taken(self.request_ids, requests),
            user=_taken(self.user, requests),
            position=self.positions[requests],
            history_items=_taken(self.history_items, requests),
            idle=_taken(self.idle, requests),
            time=_taken(self.time, requests),
            contexts=_taken(self.contexts, requests),
            not_relevant=None if self.not_relevant is None else self.not_relevant.of_requests(requests)[0],
            day=_taken(self.day, rows),
            is_repeat=_taken(self.is_repeat, rows),
            seeds=None if self.seeds is None else self.seeds.of_requests(requests)[0],
            shown=self.shown and self.shown.of_requests(requests),
            outcomes={name: outcome.of_requests(requests) for name, outcome in self.outcomes.items()},
            eligible_at=_taken(self.eligible_at, requests),
            offer=self.offer and self.offer.of_requests(requests),
        )

    def reindexed(self) -> "Batch":
        """Return these requests as a stored batch, with its users and positions counted from 0."""
        is_first = starts_run(self.users)
        users = self.users[is_first]
        user_scores = {name: scores.of_requests(users) for name, scores in self.user_scores.items()}
        user = None if self.user is None else np.cumsum(is_first) - 1
        return replace(self, user=user, position=None, user_scores=user_scores)

    def cut(self, weight: Ints, limit: int, *, whole_users: bool = False) -> Iterator["Batch"]:
        """Yield consecutive parts whose requests weigh about `limit` together."""
        first = runs(self.users)[0] if whole_users else np.arange(len(self))
        parts = slices_of_weight(np.add.reduceat(weight, first), limit) if len(self) else []
        bounds = np.append(first, len(self))
        for part in parts:
            yield (
                self
                if len(parts) == 1
                else self.of_requests(np.arange(bounds[part.start], bounds[part.stop]))
            )

    def _unseen_among(self, offer: Offer | None, seen: Seen) -> Ints:
        size = self.catalogue.size
        items = int(np.count_nonzero(offer.is_offered[:size])) if offer else size
        return items - (seen.counts if size == len(self.catalogue.items) else seen.count_below(size))

    @cached_property
    def _on_kept_shelves(self) -> list[OnShelf]:
        return list(map(self._on_shelf, self.shelves or ()))

    def _on_shelf(self, shelf: Shelf) -> OnShelf:
        """Return a shelf's requests with just what rankers and samplers read."""
        requests = shelf.requests
        relevant, rows = self.relevant.of_requests(requests)
        batch = Batch(
            self.user_ids.gather(requests),
            relevant,
            self.grade[rows],
            shelf.hidden,
            self.catalogue,
            request_ids=_taken(self.request_ids, requests),
            user=_taken(self.user, requests),
            position=requests if self.position is None else self.position[requests],
            seeds=None if self.seeds is None else self.seeds.of_requests(requests)[0],
            user_scores=self.user_scores,
            offer=shelf.offer,
        )
        return OnShelf(requests, rows, batch)


def _taken(column: _Column | None, rows: Ints) -> _Column | None:
    return None if column is None else column[rows]
