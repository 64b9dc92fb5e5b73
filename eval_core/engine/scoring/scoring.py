"""All that is needed to score any batch of a split."""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.models import BoundModel
from eval_core.engine.scoring.plan import Funnel, Plan
from eval_core.metrics.segments import ItemSegments
from eval_core.ranking.candidates import Sampling, is_sampling
from eval_core.ranking.draws import Sampler


@dataclass(frozen=True)
class Scoring:
    """A split, the models that are bound to it, and what to measure."""

    split: CodedSplit
    models: dict[str, BoundModel]
    plan: Plan
    labels: pl.DataFrame | None = None  # a row per user of the split, and a column per way of segmenting them
    _samplers: dict[str, Sampler] = field(default_factory=dict)

    def sampler(self, kind: str) -> Sampler:
        if kind not in self._samplers:
            weighted = kind == "popular"
            self._samplers[kind] = Sampler(self.split.catalogue, weighted=weighted, seed=self.plan.seed)
        return self._samplers[kind]

    @cached_property
    def item_segments(self) -> ItemSegments:
        return ItemSegments(self.split.catalogue, self.plan.item_attributes)

    @property
    def lists(self) -> list[str]:
        """The models given as top-k lists, whose sampled results are ranges."""
        return [name for name, model in self.models.items() if model.kind == "lists" and not model.candidates]

    @property
    def funnels(self) -> list[Funnel]:
        """The plan's two-stage models whose stages can be measured."""
        return [funnel for funnel in self.plan.funnels if not self.not_ranking(funnel.model, *funnel.sources)]

    def not_ranking(self, *names: str) -> list[str]:
        """Return those of these models that are not scored, or that order only given candidates."""
        return [name for name in names if name not in self.models or self.models[name].candidates]

    @property
    def baselines(self) -> list[str]:
        return [name for name, model in self.models.items() if model.kind == "baseline"]

    @property
    def cells_per_request(self) -> int:
        """About how many numbers a request takes while it is scored: three per value, and its drawn candidates."""
        declared = (model.candidates or "" for model in self.models.values())
        drawn = [sampling for sampling in self.plan.samplings if sampling.kind == "popular"]
        drawn += map(Sampling.parse, filter(is_sampling, declared))
        values = len(self.plan.per_request) * (len(self.models) + 3) * (len(self.plan.samplings) + 2)
        return 3 * values + 10 * max((sampling.size for sampling in drawn), default=1)
