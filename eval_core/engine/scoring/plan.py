"""What to measure. It is the same for every batch and model."""

from dataclasses import dataclass, replace
from functools import cached_property

from eval_core.common.plurals import counted
from eval_core.engine.catalogue import check_attributes
from eval_core.engine.coded_split import CodedSplit
from eval_core.errors import InputError
from eval_core.metrics import CatalogueMetric, Metric, ProbabilityMetric, RankingMetric, TopMetric
from eval_core.metrics.beyond_accuracy import ROUTINE, AveragePopularity, Novelty
from eval_core.metrics.names import check_outcomes, deepest_cutoff
from eval_core.ranking.candidates import Sampling
from eval_core.stats.reweighting import PositionCurve
from eval_core.stats.summaries import Average

# The top that is described by default takes the main metric's cutoff, up to this.
_DEEPEST_TOP = 100
PASS_HISTORY = "Pass the training interactions: `seen=` in Python, or --history on the command line."


@dataclass(frozen=True)
class Funnel:
    """A model that ranks the first items of other models, its sources."""

    model: str
    sources: tuple[str, ...]
    depth: int  # how many of each source's items it is given


@dataclass(frozen=True)
class Plan:
    metrics: tuple[Metric, ...]  # the first is the main one
    samplings: tuple[Sampling, ...] = ()
    seed: int = 0
    average: Average = "user"
    segments_users: bool = False
    segments_items: bool = False
    item_attributes: tuple[str, ...] = ()  # to segment relevant items by
    kept_segments: tuple[str, ...] = ()  # in lower case: segments of items whose values per request are kept
    describes_top: bool = False  # coverage, novelty and the like, and the overlap of models
    diagnoses: bool = False  # NDCG by cutoff, and each item's contribution
    finds_leaks: bool = False
    funnels: tuple[Funnel, ...] = ()  # whose stages are measured
    position_curve: PositionCurve | None = None  # for the reward estimate
    is_stored: bool = False  # A stored run also keeps its relevance, and who was served.
    digest_depths: tuple[int, ...] = ()  # It keeps a digest of each list down to each of these.
    cells: int = 50_000_000  # how many values are held at once

    def for_split(self, split: CodedSplit) -> "Plan":
        """Return the plan without the parts that do not apply to this split. Raise if a metric does not apply."""
        check_outcomes(self.metrics, split.rules.outcomes, split.rules.harms)
        for metric in self.metrics:
            check_attributes(split.catalogue, sorted(metric.attributes), f"The metric '{metric}'")
            if isinstance(metric, AveragePopularity | Novelty) and split.catalogue.has_history is None:
                raise InputError(
                    f"The metric '{metric}' needs popularity, which comes from the history. {PASS_HISTORY}"
                )
            if isinstance(metric, RankingMetric):
                _refuse_nothing_to_order(split, metric)
            if isinstance(metric, ProbabilityMetric) and split.task.candidates.is_catalogue:
                raise InputError(
                    f"The metric '{metric}' needs the items that were shown, with a label each. Use the task "
                    "'rerank', or one table that holds labels and scores."
                )
        check_attributes(split.catalogue, self.item_attributes, "A segment")
        if split.task.candidates.is_catalogue:
            return self
        return replace(self, samplings=(), finds_leaks=False)

    @property
    def segmented(self) -> bool:
        return self.segments_users or self.segments_items

    @cached_property
    def per_request(self) -> tuple[Metric, ...]:
        """The metrics that have a value for each request."""
        return tuple(metric for metric in self.metrics if not isinstance(metric, CatalogueMetric))

    @cached_property
    def names(self) -> list[str]:
        """The names of the metrics of `per_request`."""
        return list(map(str, self.per_request))

    @cached_property
    def outcomes(self) -> list[str | None]:
        """None for the relevance, and then each outcome that a metric names."""
        return list(dict.fromkeys([None, *(metric.graded_by for metric in self.metrics)]))

    @cached_property
    def of_catalogue(self) -> tuple[CatalogueMetric, ...]:
        """The metrics that have one value for a model."""
        measured = (*self.metrics, *self.default_top_metrics)
        return tuple(metric for metric in measured if isinstance(metric, CatalogueMetric))

    @cached_property
    def weights(self) -> list[str]:
        """The item attributes on which a relevant item's worth depends."""
        ranking = (metric for metric in self.metrics if isinstance(metric, RankingMetric))
        return sorted({name for metric in ranking for name in metric.attributes})

    @cached_property
    def top_k(self) -> int:
        """The cutoff at which lists are described and hits are counted."""
        return min(self.metrics[0].k or 10, _DEEPEST_TOP)

    @property
    def described_depth(self) -> int:
        return self.top_k if self.describes_top else 0

    @cached_property
    def default_top_metrics(self) -> tuple[Metric, ...]:
        """The metrics that describe the top k though nobody asked for them."""
        if not self.describes_top:
            return ()
        routine = (Metric.parse(f"{name}@{self.top_k}") for name in ROUTINE)
        return tuple(metric for metric in routine if metric not in self.metrics)

    @cached_property
    def top_depth(self) -> int:
        """How many of each request's first items are needed."""
        cutoffs = [
            metric.k or 0 for metric in self.metrics if isinstance(metric, TopMetric | CatalogueMetric)
        ]
        if self.position_curve:
            cutoffs.append(self.position_curve.k)
        return max([self.described_depth, *cutoffs, *self.digest_depths])

    def depth_of(self, model: str) -> int | None:
        """Return how far down a model's ranking its metrics and any stages look, or None for all of it."""
        depth = deepest_cutoff(metric for metric in self.metrics if isinstance(metric, RankingMetric))
        of_stages = [funnel.depth for funnel in self.funnels if model in (funnel.model, *funnel.sources)]
        return depth and max([depth, *of_stages])


def _refuse_nothing_to_order(split: CodedSplit, metric: Metric) -> None:
    """Raise if nine in ten scored requests give every model the same value."""
    alike = split.counts.get("requests_without_choice", 0)
    scored = split.scored_requests
    if alike >= 0.9 * scored > 0 and not split.is_one_user:
        raise InputError(
            f"In {alike:,} of the {counted(scored, 'scored request')} of {split.name}, all items have the same reward, "
            f"so any order gets the same {metric}. Include the items that were shown and ignored, and give the rows "
            "of one request the same request id."
        )
