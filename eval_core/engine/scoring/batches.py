"""One batch against every model: the unit of memory, of threads, and of work on a cluster."""

from eval_core.engine.scoring.collectors import COLLECTORS
from eval_core.engine.scoring.part import Keep, ScoredPart, exclusively
from eval_core.engine.scoring.scoring import Scoring
from eval_core.engine.scoring.stored_rows import keep_lists, keep_relevance
from eval_core.engine.scoring.totals import Totals
from eval_core.errors import InputError
from eval_core.ranking.placements import Ranker

_CELLS_PER_PAIR = 40  # about how many numbers a relevant item takes while it is graded


def score_batch(scoring: Scoring, number: int, keep: Keep) -> Totals:
    """Return a batch's totals, and hand its rows per user to `keep`. A model at fault is among the refusals."""
    rankers, refusals = {}, {}
    for name, model in scoring.models.items():
        try:
            with exclusively(model):
                rankers[name] = model.ranker(scoring.split, number)
        except InputError as error:
            refusals[name] = error
    if refusals:
        return Totals(refusals=refusals)

    batch = scoring.split[number]
    pairs = batch.relevant.counts + sum(outcome.pairs.counts for outcome in batch.outcomes.values())
    cells = scoring.cells_per_request + _CELLS_PER_PAIR * pairs
    parts = batch.cut(cells, scoring.plan.cells, whole_users=True)
    return Totals.merged(_score_part(ScoredPart(scoring, part, number, keep), rankers) for part in parts)


def _score_part(part: ScoredPart, rankers: dict[str, Ranker]) -> Totals:
    refusals = {}
    for name, ranker in rankers.items():
        try:
            part.score(name, ranker)
        except InputError as error:
            refusals[name] = error
    if refusals:
        return Totals(refusals=refusals)
    if part.plan.is_stored:
        keep_relevance(part)
        keep_lists(part)
    return Totals({collector: collector.of(part) for collector in COLLECTORS if collector.applies(part.plan)})
