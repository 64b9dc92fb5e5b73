"""Candidates: what a request's relevant items compete with."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eval_core.common.arrays import Bools, Floats, Ints
from eval_core.errors import InputError
from eval_core.ranking.batch import Batch
from eval_core.ranking.lists import Lists
from eval_core.ranking.matching import KeyedLists
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Placements, Ranker

FULL, SHOWN = "full", "shown"
UNSAMPLED = (FULL, SHOWN)
MAX_NEGATIVES = 10_000


@dataclass(frozen=True)
class Candidates:
    """What a split's relevant items compete with, before any sampling."""

    name: str
    # Otherwise they are the items that each request showed, each with its label.
    is_catalogue: bool

    def ranked_by(self, ranker: Ranker, must_score_all: str | None) -> Ranker:
        """Return a ranker of just these candidates. `must_score_all` names a model that may leave none out."""
        return ranker if self.is_catalogue else AmongShown(ranker, must_score_all)


CATALOGUE = Candidates(FULL, is_catalogue=True)
SHOWN_ITEMS = Candidates(SHOWN, is_catalogue=False)


@dataclass(frozen=True)
class Sampling:
    """All of a request's relevant items, and `size` negatives drawn uniformly or by popularity.

    >>> str(Sampling.parse(" Uniform:100"))
    'uniform:100'
    """

    kind: str
    size: int

    @classmethod
    def parse(cls, name: str) -> Self:
        parts = re.fullmatch(r"(uniform|popular):([0-9]{1,18})", "".join(str(name).lower().split()))
        if not parts:
            raise InputError(f"The candidates '{name}' cannot be read. Write uniform:100 or popular:100.")
        if not 1 <= int(parts[2]) <= MAX_NEGATIVES:
            raise InputError(
                f"The candidates '{name}' need from 1 to {MAX_NEGATIVES:,} negatives. "
                "The full catalogue is always scored as well."
            )
        return cls(parts[1], int(parts[2]))

    def __str__(self) -> str:
        return f"{self.kind}:{self.size}"


def is_sampling(name: str) -> bool:
    return name.startswith(("uniform:", "popular:"))


def parse_samplings(names: str | Iterable[str]) -> tuple[Sampling, ...]:
    return tuple(dict.fromkeys(map(Sampling.parse, [names] if isinstance(names, str) else names)))


def with_negatives(batch: Batch, negatives: Pairs) -> Pairs:
    """Return each request's candidate set: its relevant items and these negatives."""
    return Pairs.from_keys(np.sort(np.concatenate([batch.relevant.keys, negatives.keys])), len(batch))


def place_among(candidates: Pairs, score: Floats, batch: Batch, served: Bools, top: int = 0) -> Placements:
    """Return placements within candidate sets. Those without a score tie behind the others."""
    if not served.all():
        kept = served[candidates.request]
        candidates, score = candidates[kept], score[kept]
    order = np.fmin(-score, np.inf)  # which turns NaN into infinity
    lists = Lists.of(len(batch), candidates.request, None, candidates.item, order, ranked=False)
    return replace(KeyedLists(lists, "row", drops_excluded=False).place(batch, top=top), counts={})


@dataclass(frozen=True)
class AmongShown:
    """A ranker that orders only the items that each request showed."""

    ranker: Ranker
    must_score_all: str | None = None  # the name of a model that may leave no item of a slate out

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        assert batch.shown
        shown, score = batch.shown.pairs, self.score(batch, batch.shown.pairs)
        unscored = np.flatnonzero(np.isnan(score))
        served = np.bincount(shown.request[unscored], minlength=len(batch)) < shown.counts
        unscored = unscored[served[shown.request[unscored]]]
        if self.must_score_all and len(unscored):
            request, item = (
                batch.keys()[int(shown.request[unscored[0]])].row(0)[-1],
                int(shown.item[unscored[0]]),
            )
            raise InputError(
                f"{self.must_score_all} has no score for the item '{batch.catalogue.items.ids[item]}', which the "
                f"request '{request}' showed. Score every shown item: `nightrank export requests` lists them."
            )
        placements = place_among(shown, score, batch, served, top)
        return replace(placements, counts={"shown_items_unscored": len(unscored)})

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        return self.ranker.score(batch, pairs)


def others_listed(batch: Batch, placements: Placements) -> Ints:
    """Return, per request, how many slots of its list hold no relevant item."""
    return placements.length - batch.relevant.sets.count_where(placements.tied > 0)


def charged_for_missing(batch: Batch, placements: Placements, size: int) -> Placements:
    """Return placements in scored candidate sets, with each negative that was left out ranked first.

    Otherwise a model would gain from every negative that it failed to score.
    """
    missing = np.maximum(np.minimum(size, batch.negatives) - others_listed(batch, placements), 0)
    short = {"users_with_short_candidate_set": int((missing[placements.served & batch.is_scored] > 0).sum())}
    above = placements.above + missing[batch.relevant.request]
    return replace(
        placements, above=above, length=placements.length + missing, counts=placements.counts | short
    )


def count_popular_negatives(batch: Batch, lists: KeyedLists, drawn: Pairs, served: Bools) -> dict[str, int]:
    """Count the popular items among the scored negatives and among drawn ones, to check the declared kind of draw.

    The sets themselves cannot be compared: one late event changes the weights, and so every draw.
    """
    popularity = batch.catalogue.popularity
    # UNKNOWN, as an index, picks the entry added at the end.
    is_popular = np.append(popularity > popularity[: batch.catalogue.size].mean(), False)

    def count(request: Ints, item: Ints) -> int:
        return int((is_popular[item] & served[request] & ~batch.relevant.holds(request, item)).sum())

    due = count(drawn.request, drawn.item)
    return {"popular_negatives": count(*lists.listed(batch)), "popular_negatives_due": due}
