"""One batch of users against every model: the unit of memory, and of work on a cluster."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

import polars as pl

from eval_core.common.ids import Vocabulary
from eval_core.engine.scoring import BatchScorer, Scored
from eval_core.errors import InputError
from eval_core.metrics.beyond_accuracy import measure_top
from eval_core.metrics.grader import Grader, Values
from eval_core.metrics.names import Metric
from eval_core.metrics.segments import ALL, UserSegments, split_by_item
from eval_core.pipeline.scoring.job import Job, models_of
from eval_core.pipeline.scoring.sources import Source
from eval_core.ranking.candidates import FULL
from eval_core.ranking.patterns import ListPattern
from eval_core.ranking.placements import Ranker, Top
from eval_core.readers.impressions import code_impressions
from eval_core.stats.comparisons import tally_differences
from eval_core.stats.exposure import RewardTotals
from eval_core.stats.reweighting import user_sums
from eval_core.stats.summaries import per_user_rows, tally, tally_segments

CURVE_CUTOFFS = (1, 2, 3, 5, 10, 20, 50, 100)


@dataclass
class BatchOutcome:
    """The small results. Tallies and per-user rows are left in the workspace."""

    counts: dict[str | None, Counter[str]] = field(default_factory=dict)  # by model
    patterns: dict[str, ListPattern] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)
    rewards: RewardTotals | None = None


def score_batch(job: Job, number: int) -> BatchOutcome:
    """Safe to repeat: it overwrites its own files and touches no others."""
    return _BatchWork(job, number).run()


class _BatchWork:
    def __init__(self, job: Job, number: int) -> None:
        self._job, self._number, self._models = job, number, models_of(job.workspace)
        self._batch = job.workspace.batch(number, self._models.catalogue)
        self._depth = max(job.top_k, job.listed_depth, job.attention.k if job.attention else 0)
        self._outcome = BatchOutcome()
        self._tops: dict[str, Top] = {}

    def run(self) -> BatchOutcome:
        if len(self._batch.relevant):
            self._score()
        else:
            self._list_only()
        shown = self._job.workspace.read("shown", self._number)
        if shown is not None and self._job.attention:
            coded = code_impressions(shown, Vocabulary(self._batch.user_ids), self._models.catalogue.items)
            rewards = []
            self._outcome.rewards = RewardTotals.of(coded, self._tops, self._job.attention)
            for name, top in self._tops.items():
                sums = {
                    "requests": coded.requests,
                    "reward": user_sums(coded, top, self._job.attention).reward,
                }
                rewards.append(pl.DataFrame({"user_id": self._batch.user_ids, "model": name} | sums))
            self._job.workspace.keep(
                "rewards", self._number, pl.concat(rewards).filter(pl.col("requests") > 0)
            )
            repeated = coded.repeated_rows
            self._outcome.counts[None] = Counter(impressions=len(shown), impressions_repeated=repeated)
        return self._outcome

    def _rankers(self) -> Iterator[tuple[str, Source | None, AbstractContextManager[Ranker]]]:
        for model, source in self._job.sources.items():
            yield source.name, source, self._models.ranker(model, source, self._number)
        for name, baseline in self._models.baselines.items():
            yield name, None, nullcontext(baseline)

    def _list_only(self) -> None:
        """These users have impressions and nothing relevant, so only their top items matter."""
        for name, source, lent in self._rankers():
            if name == "random" or (source and source.kind == "candidates"):
                continue
            try:
                with lent as ranker:
                    placements = ranker.place(self._batch, self._depth, self._depth)
            except InputError as error:
                self._outcome.refusals[name] = str(error)
                continue
            assert placements.top
            self._tops[name] = placements.top
            if source and source.kind == "lists":
                self._outcome.counts[name] = Counter(users_with_list_only=placements.users_served)

    def _score(self) -> None:
        scorer = BatchScorer(self._batch, self._models.plan(self._job))
        results: dict[str, Scored] = {}
        for name, source, lent in self._rankers():
            try:
                with lent as ranker:
                    results[name] = scored = self._score_model(scorer, ranker, name, source)
            except InputError as error:
                self._outcome.refusals[name] = str(error)
                continue
            self._outcome.counts[name] = scored.counts
            if scored.placements.top:
                self._tops[name] = scored.placements.top
            if source and source.kind == "lists":
                self._outcome.patterns[name] = ListPattern.of(self._batch, scored.placements)
        self._write_values(results)
        self._write_curves(results)
        if self._job.top_k:
            self._write_tops()
        lists = [source.name for source in self._job.sources.values() if source.kind == "lists"]
        values = {name: scored.values for name, scored in results.items()}
        for differences in tally_differences(values, lists, self._job.metrics):
            self._job.workspace.write("differences", self._number, differences)

    def _score_model(self, scorer: BatchScorer, ranker: Ranker, name: str, source: Source | None) -> Scored:
        if source and source.settings.candidates:
            return scorer.score_candidate_sets(ranker, source.settings.candidates)
        # `random` has no top k of its own: every item is as likely as any other.
        top = 0 if name == "random" else self._depth
        return scorer.score(ranker, sampled=not source or source.wants_sampled, top=top)

    def _write_values(self, results: dict[str, Scored]) -> None:
        job, batch, users = self._job, self._batch, self._job.workspace.users(self._number)
        of_users = UserSegments.of(users.drop("user_id")) if job.segmented else None
        of_items = split_by_item(batch, self._models.segment_of_item, job.metrics) if job.segmented else {}
        tallies, per_user = [], []

        def record(values: Values, user_ids: pl.Series | None, **labels: str) -> None:
            tallies.append(tally(values, job.metrics, **labels))
            if user_ids is not None:
                per_user.append(per_user_rows(user_ids, values, job.metrics, **labels))

        for name, scored in results.items():
            for candidates, values in scored.values.items():
                record(values, batch.user_ids, model=name, candidates=candidates, segment=ALL)
                if of_users:
                    tallies.append(
                        tally_segments(values, job.metrics, of_users, model=name, candidates=candidates)
                    )
            for segment, items in of_items.items() if FULL in scored.values else ():
                user_ids = batch.user_ids.gather(items.users) if segment in job.kept_segments else None
                record(
                    items.values(scored.placements), user_ids, model=name, candidates=FULL, segment=segment
                )

        job.workspace.write("tallies", self._number, pl.concat(tallies))
        relevance = {
            "user_id": batch.user_ids.gather(batch.relevant.request),
            "item_id": batch.catalogue.items.ids.gather(batch.relevant.item),
            "grade": batch.grade,
        }
        job.workspace.keep("values", self._number, pl.concat(per_user))
        job.workspace.keep("relevance", self._number, pl.DataFrame(relevance))
        job.workspace.keep("users", self._number, users)
        lists = [
            pl.DataFrame(
                {"user_id": batch.user_ids, "model": name, "served": own.placements.served_itself}
            ).with_columns(
                depth=self._depth if own.placements.top else 0,
                digest=own.placements.top.digests(batch) if own.placements.top else pl.lit(0, pl.UInt64),
            )
            for name, own in results.items()
        ]
        job.workspace.keep("lists", self._number, pl.concat(lists))

    def _write_curves(self, results: dict[str, Scored]) -> None:
        metrics = [Metric("ndcg", k) for k in CURVE_CUTOFFS]
        grader = Grader(self._batch.relevant, self._batch.grade, metrics, extremes=False)
        stop_early = [source.name for source in self._job.sources.values() if source.is_scorer]
        tallies = []
        for name, scored in results.items():
            if FULL in scored.values:
                values = grader.full(scored.placements.above, scored.placements.tied)
                rows = tally(values, metrics, model=name).with_columns(metric=pl.Series(CURVE_CUTOFFS))
                tallies.append(
                    rows.filter(pl.col("metric") <= scored.depth)
                    if name in stop_early and scored.depth
                    else rows
                )
        self._job.workspace.write("curves", self._number, pl.concat(tallies))

    def _write_tops(self) -> None:
        job, tallies, items = self._job, [], []
        for name, top in self._tops.items():
            measures = measure_top(top, job.top_k, self._models.catalogue, job.recent_users)
            if measures.per_user.size:
                names = [f"{measure}@{job.top_k}" for measure in measures.NAMES]
                tallies.append(
                    tally(Values.exact(measures.per_user), names, model=name, candidates=FULL, segment=ALL)
                )
            shown = {
                "item": measures.item,
                "appearances": measures.appearances,
                "absence": measures.log_absence,
            }
            items.append(pl.DataFrame(shown).with_columns(model=pl.lit(name)))
        job.workspace.write("top_items", self._number, pl.concat(items))
        if tallies:
            job.workspace.write("top_tallies", self._number, pl.concat(tallies))
