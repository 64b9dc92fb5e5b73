"""Grade rankings of one batch by the relevance, or by one outcome."""

from eval_core.engine.scoring.scoring import Scoring
from eval_core.metrics import Metric
from eval_core.metrics.grader import Grader
from eval_core.metrics.values import Values
from eval_core.ranking.batch import Batch
from eval_core.ranking.candidates import Sampling, place_among, with_negatives
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Placements, Ranker


class Judge:
    """Holds what all models share: the ideal lists and the drawn candidates. Other outcomes' metrics stay NaN."""

    def __init__(self, batch: Batch, outcome: str | None, scoring: Scoring) -> None:
        self.batch = batch.of_outcome(outcome)
        self.grader = _grader_of(self.batch, scoring.plan.per_request, outcome)
        self._scoring = scoring
        self._drawn: dict[Sampling, Pairs] = {}

    def unsampled(self, placements: Placements) -> Values:
        return self.grader.grade(placements, self.batch.negatives)

    def sampled(self, ranker: Ranker, in_catalogue: Placements, sampling: Sampling) -> Values:
        batch = self.batch
        if sampling.kind == "uniform":  # Its expectation is exact, so nothing is drawn.
            return self.grader.grade(in_catalogue, batch.negatives, sampling.size)
        sets = self.sets(sampling)
        in_sets = place_among(sets, ranker.score(batch, sets), batch, in_catalogue.served)
        return self.grader.grade(in_sets, sets.counts - batch.relevant.counts)

    def sets(self, sampling: Sampling) -> Pairs:
        """Return each request's relevant items and its drawn negatives."""
        if sampling not in self._drawn:
            negatives = self._scoring.sampler(sampling.kind).draw(self.batch, sampling.size)
            self._drawn[sampling] = with_negatives(self.batch, negatives)
        return self._drawn[sampling]


def _grader_of(batch: Batch, metrics: tuple[Metric, ...], outcome: str | None) -> Grader:
    """Return a grader, which the batch keeps for the next call unless a user's code could change meanwhile."""
    grader: Grader | None = batch.prepared.get(metrics)
    if grader is None:
        grader = Grader.of(batch.relevant, batch.grade, metrics, batch.catalogue, outcome)
        batch.prepared.clear()
        if all(metric.is_built_in() for metric in metrics):
            batch.prepared[metrics] = grader
    return grader
