"""What a worker is told in order to score batches, and what it builds from that once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

from eval_core.engine.models import ranker_for
from eval_core.engine.partitions import Partitions
from eval_core.engine.scoring import Plan
from eval_core.metrics.names import Metric
from eval_core.metrics.segments import item_segments
from eval_core.pipeline.scoring.sources import Source
from eval_core.pipeline.scoring.workspace import Workspace, catalogue_of
from eval_core.ranking.baselines import BASELINES, Baseline
from eval_core.ranking.candidates import Sampling
from eval_core.ranking.fallback import WithFallback
from eval_core.ranking.placements import Ranker
from eval_core.stats.reweighting import PositionCurve


@dataclass(frozen=True)
class Job:
    """Small enough to send with every task: the rows are in the workspace."""

    workspace: Workspace
    sources: dict[int, Source]  # by their number in the workspace
    metrics: tuple[Metric, ...]
    samplings: tuple[Sampling, ...]
    seed: int
    top_k: int  # the cutoff of the measures beyond accuracy; 0 for none
    listed_depth: int  # how much of each list goes into its digest, at least
    segmented: bool
    kept_segments: tuple[str, ...]  # item segments whose per-user values are stored, for the gate
    attention: PositionCurve | None
    recent_users: int


class Models:
    """The catalogue and the rankers, which all of a process's batches share."""

    def __init__(self, workspace: Workspace) -> None:
        items = workspace.items()
        self.catalogue = catalogue_of(items)
        self.segment_of_item = item_segments(self.catalogue, items["has_history"].to_numpy())
        self.baselines = {name: Baseline(name, self.catalogue) for name in BASELINES}
        self._workspace = workspace
        self._scorers: dict[int, Ranker] = {}
        self._plan: Plan | None = None
        self._one_scorer = threading.Lock()

    def plan(self, job: Job) -> Plan:
        self._plan = self._plan or Plan(self.catalogue, job.metrics, job.samplings, job.seed)
        return self._plan

    @contextmanager
    def ranker(self, model: int, source: Source, batch: int) -> Iterator[Ranker]:
        if not source.is_scorer:
            yield self._with_fallback(Partitions(self._workspace.lists(model)).lists(batch), source)
            return
        # A scorer uses every core by itself, and a user's function need not be safe in threads.
        with self._one_scorer:
            if model not in self._scorers:
                self._scorers[model] = ranker_for(source.load_scorer(), self.catalogue)
            yield self._with_fallback(self._scorers[model], source)

    def _with_fallback(self, ranker: Ranker, source: Source) -> Ranker:
        fallback = source.settings.fallback
        return WithFallback(ranker, self.baselines[fallback]) if fallback else ranker


_newest_models = lru_cache(maxsize=1)(Models)
_building = threading.Lock()


def models_of(workspace: Workspace) -> Models:
    with _building:
        return _newest_models(workspace)


def release_models() -> None:
    _newest_models.cache_clear()
