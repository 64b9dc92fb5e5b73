"""What tells whether a model is sound: the counts of `data_quality`, and the pattern of its lists."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from eval_core.engine.scoring.collectors.collector import Collector, gathered
from eval_core.engine.scoring.part import ScoredPart
from eval_core.ranking.batch import Batch
from eval_core.ranking.patterns import ListPattern


@dataclass(frozen=True)
class Counts(Collector):
    by_model: dict[str | None, Counter[str]]  # None has those that all models share

    @classmethod
    def of(cls, part: ScoredPart) -> Self:
        if part.plan.weights:
            part.shared_counts["items_without_weight"] = _without_weight(part.batch, part.plan.weights)
        by_model: dict[str | None, Counter[str]] = {None: part.shared_counts}
        return cls(by_model | {model: scored.counts for model, scored in part.results.items()})

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        by_model: dict[str | None, Counter[str]] = {}
        for model, of_parts in gathered(part.by_model for part in parts).items():
            by_model[model] = Counter()
            for counts in of_parts:
                by_model[model].update(counts)  # Unlike `+`, this keeps a count of 0.
        return cls(by_model)


@dataclass(frozen=True)
class Patterns(Collector):
    by_model: dict[str, ListPattern]  # of the top-k lists

    @classmethod
    def of(cls, part: ScoredPart) -> Self:
        by_model = {}
        if part.scoring.split.task.candidates.is_catalogue:
            for model in part.scoring.lists:
                scored = part.results[model]
                by_model[model] = ListPattern.of(part.batch, scored.ranker, scored.placements)
        return cls(by_model)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        by_model = gathered(part.by_model for part in parts)
        return cls({model: sum(patterns, ListPattern()) for model, patterns in by_model.items()})


def _without_weight(batch: Batch, attributes: Sequence[str]) -> int:
    """Count the relevant pairs whose item lacks one of these attributes."""
    of_pairs = (batch.catalogue.attribute(name).gather(batch.relevant.item) for name in attributes)
    return int(pl.select(pl.any_horizontal(values.is_null() for values in of_pairs).sum()).item())
