"""One batch against every model: the unit of memory, of threads, and of work on a cluster."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from eval_core.common.ids import Vocabulary
from eval_core.common.parallel import in_parallel
from eval_core.engine.models import Model
from eval_core.engine.scoring import diagnosis
from eval_core.engine.scoring.plan import Plan
from eval_core.engine.scoring.sampled_lists import SampledLists
from eval_core.engine.scoring.scorer import BatchScorer, Scored
from eval_core.engine.scoring.totals import Totals, by_item
from eval_core.engine.split import CodedSplit
from eval_core.errors import InputError
from eval_core.metrics import CatalogueMetric, TopMetric
from eval_core.metrics.grader import Grader
from eval_core.metrics.segments import ALL, ItemSegments
from eval_core.metrics.values import Values
from eval_core.ranking.batch import Batch
from eval_core.ranking.candidates import is_sampling
from eval_core.ranking.draws import Sampler
from eval_core.ranking.patterns import ListPattern
from eval_core.ranking.placements import Ranker
from eval_core.readers.impressions import code_impressions
from eval_core.stats.comparisons import tally_differences
from eval_core.stats.exposure import RewardTotals
from eval_core.stats.reweighting import user_sums
from eval_core.stats.summaries import Tally, UserGroups

_CELLS_PER_PAIR = 40  # about how many numbers a relevant item takes while it is graded
Keep = Callable[[str, pl.DataFrame], None]  # takes a table's name, and some of its rows per user
# A scorer uses every core by itself, and a user's function need not be safe in threads.
_ONE_SCORER = threading.RLock()


@dataclass(frozen=True)
class Scoring:
    """All that is needed to score any batch of a split."""

    split: CodedSplit
    models: dict[str, Model]
    plan: Plan
    labels: pl.DataFrame | None = None  # a row per user of the split, and a column per way of segmenting them
    _samplers: dict[str, Sampler] = field(default_factory=dict)

    def sampler(self, kind: str) -> Sampler:
        if kind not in self._samplers:
            self._samplers[kind] = Sampler(
                self.split.catalogue, weighted=kind == "popular", seed=self.plan.seed
            )
        return self._samplers[kind]

    @cached_property
    def item_segments(self) -> ItemSegments:
        return ItemSegments(self.split.catalogue, self.plan.item_attributes)

    @property
    def lists(self) -> list[str]:
        """The models given as top-k lists, whose sampled results are ranges."""
        return [name for name, model in self.models.items() if model.kind == "lists" and not model.candidates]

    @property
    def cells_per_request(self) -> int:
        """About how many numbers a request takes while it is scored: three per value, and its drawn candidates."""
        plan = self.plan
        drawn = [own.size for own in plan.samplings if own.kind == "popular"]
        drawn += [
            int(str(own.candidates).partition(":")[2])
            for own in self.models.values()
            if is_sampling(own.candidates or "")
        ]
        return 3 * len(plan.per_request) * (len(self.models) + 3) * (len(plan.samplings) + 2) + 10 * max(
            drawn, default=1
        )


def score_batch(scoring: Scoring, number: int, keep: Keep) -> Totals:
    """Return a batch's totals, and hand its rows per user to `keep`. A model at fault is among the refusals."""
    batch, rankers, refusals = scoring.split[number], {}, {}
    for name, model in scoring.models.items():
        try:
            with _ONE_SCORER if model.is_scorer else nullcontext():
                rankers[name] = model.ranker(scoring.split, number)
        except InputError as error:
            refusals[name] = error
    if refusals:
        return Totals(refusals=refusals)
    first_user = int(scoring.split.user_keys.bounds[number])
    cells = scoring.cells_per_request + _CELLS_PER_PAIR * batch.relevant.counts
    parts = batch.cut(cells, scoring.plan.cells, whole_users=True)
    return Totals.merged(_Part(scoring, part, first_user, keep).score(rankers) for part in parts)


def score_split(scoring: Scoring) -> tuple[Totals, dict[str, list[pl.DataFrame]]]:
    """Score every batch in this process. Return the totals, and the rows per user by table."""

    def score(number: int) -> Totals:
        return score_batch(scoring, number, lambda table, own: kept[number].append((table, own)))

    kept: list[list[tuple[str, pl.DataFrame]]] = [[] for _ in range(len(scoring.split))]
    threads = 1 if any(model.is_scorer for model in scoring.models.values()) else len(kept)
    totals, rows = Totals.merged(in_parallel(score, range(len(kept)), most=threads)), defaultdict(list)
    for table, own in chain.from_iterable(kept):
        rows[table].append(own)
    return totals, rows


class _Part:
    """Some whole users of a batch."""

    def __init__(self, scoring: Scoring, batch: Batch, first_user: int, keep: Keep) -> None:
        self._scoring, self._plan, self._batch, self._keep = scoring, scoring.plan, batch, keep
        self._scorer, self._totals = BatchScorer(batch, scoring.plan, scoring.sampler), Totals()
        self._results: dict[str, Scored] = {}
        self._keys, self._metrics, self._differences = batch.keys(), Tally(), Tally()
        self._users = first_user + int(batch.users[0]), int(batch.users[-1] - batch.users[0]) + 1

    def score(self, rankers: dict[str, Ranker]) -> Totals:
        plan, totals = self._plan, self._totals
        sample = SampledLists(self._scoring.split, self._batch, plan, len(rankers))
        for name, ranker in rankers.items():
            model = self._scoring.models[name]
            try:
                with _ONE_SCORER if model.is_scorer else nullcontext():
                    self._results[name] = scored = self._scorer.score(model, ranker, sample.top_needed(model))
                    sample.add(name, model, ranker, scored.placements)
            except InputError as error:
                totals.refusals[name] = error
                continue
            totals.counts[name] = scored.counts
            if name in self._scoring.lists and not self._batch.shown:
                totals.patterns[name] = ListPattern.of(self._batch, ranker, scored.placements)
        if totals.refusals:
            return totals
        self._tally_values()
        self._tally_tops()
        if plan.segmented:
            self._tally_item_segments()
        if plan.diagnoses:
            diagnosis.add_curves(totals, self._scorer, self._results, self._scoring.models)
            diagnosis.add_contributions(totals, self._scorer, self._results, plan)
        if plan.digest_depth is not None:
            self._keep_lists()
        self._estimate_rewards()
        totals.samples = sample.tables
        totals.tallies |= {
            name: own.frame()
            for name, own in (("metrics", self._metrics), ("differences", self._differences))
            if own
        }
        return totals

    def _by_candidates(self) -> Iterator[tuple[str, dict[str, Values]]]:
        for candidates in dict.fromkeys(name for scored in self._results.values() for name in scored.values):
            yield (
                candidates,
                {
                    name: own.values[candidates]
                    for name, own in self._results.items()
                    if candidates in own.values
                },
            )

    def _tally_values(self) -> None:
        names, clusters, labels, groups = self._plan.names, self._scorer.clusters, self._scoring.labels, None
        if labels is not None and self._plan.segmented:
            groups = UserGroups.of(labels.slice(*self._users))
        for candidates, values in self._by_candidates() if names else ():
            for model, own in values.items():
                self._metrics.add(
                    clusters.tally_with_extremes(own), names, model=model, candidates=candidates
                )
                if groups:
                    self._metrics.add(
                        clusters.tally_with_extremes(own, groups),
                        names,
                        groups.names,
                        model=model,
                        candidates=candidates,
                    )
                self._keep_values(own, model, candidates, ALL)
            tally_differences(self._differences, values, candidates, names, clusters, self._scoring.lists)
            if groups and candidates == self._scoring.split.candidates:
                tally_differences(self._differences, values, candidates, names[:1], clusters, groups=groups)

    def _tally_item_segments(self) -> None:
        batch, plan, clusters, candidates = (
            self._batch,
            self._plan,
            self._scorer.clusters,
            self._scoring.split.candidates,
        )
        for segment, rows in self._scoring.item_segments.rows(batch) if plan.names else ():
            grader = Grader(
                batch.relevant, batch.grade, plan.per_request, catalogue=batch.catalogue, rows=rows
            )
            values = {
                name: grader.among(own.placements, batch.negatives)
                for name, own in self._results.items()
                if candidates in own.values
            }
            for model, own in values.items():
                self._metrics.add(
                    clusters.tally_with_extremes(own),
                    plan.names,
                    [segment],
                    model=model,
                    candidates=candidates,
                )
                if segment in plan.kept_segments:
                    self._keep_values(own, model, candidates, segment)
            tally_differences(
                self._differences,
                values,
                candidates,
                plan.names[:1],
                clusters,
                groups=UserGroups([segment], slice(None), None),
            )

    def _tally_tops(self) -> None:
        """Measure what needs the top k and has no row among the values."""
        plan, batch, plain = self._plan, self._batch, self._scorer.clusters.plain
        cutoffs = {own.k or 0 for own in (*plan.metrics, *plan.unasked) if isinstance(own, CatalogueMetric)}
        for model, scored in self._results.items():
            for metric in plan.unasked:
                if isinstance(metric, TopMetric) and (top := self._scorer.top(scored, plan.top_k)):
                    columns = plain.tally_with_extremes(Values.exact(metric.per_request(top)[None]))
                    self._metrics.add(
                        columns, [str(metric)], model=model, candidates=self._scoring.split.candidates
                    )
            for k in cutoffs:
                if top := self._scorer.top(scored, k):
                    self._totals.items["top", model, k] = top.by_item()
        if cutoffs or plan.diagnoses:
            self._totals.items["relevant", "", 0] = by_item(batch.relevant.item, relevant=None)

    def _keep_values(self, values: Values, model: str, candidates: str, segment: str) -> None:
        value = values.value.copy() if self._scorer.clusters.denominators else values.value
        with np.errstate(divide="ignore", invalid="ignore"):
            for row, denominator in self._scorer.clusters.denominators.items():
                value[row] = np.where(denominator > 0, value[row] / denominator, np.nan)
        labels = {"model": model, "candidates": candidates, "segment": segment}
        missing = np.isnan(value)
        columns = [
            pl.Series(name, own, nan_to_null=bool(gaps.any()))
            for name, own, gaps in zip(self._plan.names, value, missing, strict=True)
        ]
        labelled = [
            pl.Series(name, [text]).new_from_index(0, len(self._keys)) for name, text in labels.items()
        ]
        rows, kept = (
            self._keys.hstack([*labelled, *columns]),
            self._batch.is_scored if segment == ALL else ~missing.all(axis=0),
        )
        self._keep("values", rows if kept.all() else rows.filter(np.asarray(kept)))

    def _keep_lists(self) -> None:
        """Keep who was served, and a digest by which the gate can tell that two models give the same lists."""
        batch, depth, keys = self._batch, self._plan.top_depth, self._keys
        if batch.seeds is not None and (has_history := batch.catalogue.has_history) is not None:
            known = np.bincount(batch.seeds.request, has_history[batch.seeds.item], len(batch))
            keys = keys.with_columns(has_known_seed=known > 0)
        for name, scored in self._results.items():
            top = scored.placements.top
            digest = (
                top.first(depth).digests(batch) if top and depth else np.zeros(len(batch), dtype=np.uint64)
            )
            rows = keys.with_columns(
                model=pl.lit(name),
                served=scored.placements.served_itself,
                depth=depth if top else 0,
                digest=digest,
            )
            self._keep("lists", rows.filter(batch.is_scored))

    def _estimate_rewards(self) -> None:
        batch, curve = self._batch, self._plan.position_curve
        if batch.impressions is None or not curve:
            return
        shown = code_impressions(batch.impressions, Vocabulary(batch.user_ids), batch.catalogue.items)
        models = {
            name: user_sums(shown, scored.placements.top.first(curve.k), curve)
            for name, scored in self._results.items()
            if scored.placements.top
        }
        self._totals.rewards = RewardTotals.of(shown, models)
        self._totals.counts[None] = Counter(
            impressions=len(shown.user) + shown.repeated_rows, impressions_repeated=shown.repeated_rows
        )
        for name, sums in models.items():
            rows = self._keys.with_columns(
                model=pl.lit(name), requests=shown.requests, reward=sums.reward, **sums.other_rewards
            )
            self._keep("rewards", rows.filter(pl.col("requests") > 0))
