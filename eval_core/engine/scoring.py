"""One model against one batch. `evaluate`, `score` and the flows all score through here."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from eval_core.metrics.grader import Grader, Values
from eval_core.metrics.names import Metric, deepest_cutoff
from eval_core.ranking.batch import Batch, Catalogue, Pairs
from eval_core.ranking.candidates import (
    FULL,
    Sampling,
    charged_for_missing,
    count_popular_negatives,
    is_sampling,
    place_among,
    with_negatives,
)
from eval_core.ranking.draws import Sampler
from eval_core.ranking.lists import Lists
from eval_core.ranking.placements import Placements, Ranker

# Users times negatives that are drawn at once.
_DRAWS_PER_BATCH = 2_000_000


def batch_size(users: int, *drawn: int) -> int:
    """At most `users`, and fewer where candidate sets of these sizes are drawn."""
    return min(users, _DRAWS_PER_BATCH // max(drawn, default=1))


def drawn_sizes(samplings: Sequence[Sampling]) -> list[int]:
    """A ranking is scored among uniform samples without a draw: their expectation is exact."""
    return [sampling.size for sampling in samplings if sampling.kind == "popular"]


@dataclass(frozen=True)
class Plan:
    """What to measure. It is the same for every batch and model."""

    catalogue: Catalogue
    metrics: tuple[Metric, ...]
    samplings: tuple[Sampling, ...]
    seed: int

    def draw(self, batch: Batch, sampling: Sampling) -> Pairs:
        """The candidate sets of this batch."""
        sampler = self._by_popularity if sampling.kind == "popular" else self._uniform
        return with_negatives(batch, sampler.draw(batch, sampling.size))

    @cached_property
    def _by_popularity(self) -> Sampler:
        return Sampler(self.catalogue, weighted=True, seed=self.seed)

    @cached_property
    def _uniform(self) -> Sampler:
        return Sampler(self.catalogue, weighted=False, seed=self.seed)


@dataclass(frozen=True)
class Scored:
    placements: Placements
    values: dict[str, Values]  # by candidates
    depth: int | None = None  # how far down the model was asked to rank

    @property
    def counts(self) -> Counter[str]:
        placements = self.placements
        users = {
            "users_served": placements.users_served,
            "users_without_list": int((~placements.served).sum()),
        }
        return Counter(placements.counts | users)


class BatchScorer:
    """Scores any number of models on one batch, sharing its ideal lists and its drawn candidates."""

    def __init__(self, batch: Batch, plan: Plan) -> None:
        self.batch, self._plan = batch, plan
        self.grader = Grader(batch.relevant, batch.grade, plan.metrics)
        self._drawn: dict[Sampling, Pairs] = {}

    def score(self, ranker: Ranker, *, sampled: bool = True, top: int = 0) -> Scored:
        samplings = self._plan.samplings if sampled else ()
        # An item far down the catalogue can still come first among a few uniform negatives.
        needs_every_place = any(sampling.kind == "uniform" for sampling in samplings)
        depth = None if needs_every_place else deepest_cutoff(self._plan.metrics)
        whole = ranker.place(self.batch, depth, top)
        values = {FULL: self.grader.full(whole.above, whole.tied)}
        for sampling in samplings:
            values[str(sampling)] = self._sampled(ranker, whole, sampling)
        return Scored(whole, values, depth)

    def score_candidate_sets(self, scored_sets: Ranker, name: str) -> Scored:
        """Lists that rank given candidates only. A name such as popular:100 says how many negatives are due."""
        placements = scored_sets.place(self.batch, None)
        if size := name.partition(":")[2]:
            placements = charged_for_missing(self.batch, placements, int(size))
        if is_sampling(name) and isinstance(scored_sets, Lists):
            drawn = self._sets(Sampling.parse(name))
            placements.counts.update(
                count_popular_negatives(self.batch, scored_sets, drawn, placements.served)
            )
        return Scored(placements, {name: self.grader.full(placements.above, placements.tied)})

    def _sampled(self, ranker: Ranker, whole: Placements, sampling: Sampling) -> Values:
        if sampling.kind == "uniform":
            return self.grader.uniform(whole, self.batch.negatives, sampling.size)
        drawn = place_among(self._sets(sampling), ranker, self.batch, whole)
        return self.grader.full(drawn.above, drawn.tied)

    def _sets(self, sampling: Sampling) -> Pairs:
        if sampling not in self._drawn:
            self._drawn[sampling] = self._plan.draw(self.batch, sampling)
        return self._drawn[sampling]
