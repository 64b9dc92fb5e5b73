"""Models that compute their rankings while a batch is scored: factors, functions and baselines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from eval_core.common.registry import is_built_in
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.keys import wrong_form
from eval_core.engine.models.bound import BoundModel, SharedRanker
from eval_core.engine.models.model import FolderFor, Model, Needs
from eval_core.ranking.factors import Factors
from eval_core.ranking.placements import Ranker
from eval_core.readers.id_overlap import check_shared
from eval_core.tasks import BASELINES, Baseline, Task


@dataclass(frozen=True, kw_only=True, eq=False)
class FactorsModel(Model):
    """Vectors of items, and perhaps of users."""

    load: Callable[[], Factors]  # A worker calls it again.

    def key(self, task: Task) -> str:
        return _key_of(self.load(), task)

    def bind(self, split: CodedSplit, folder_for: FolderFor) -> BoundModel:
        factors = self.load()
        by_seeds = _key_of(factors, split.task) == "seed"
        if by_seeds and "seed" not in split.task.keys:
            raise wrong_form(self.label, "item factors without users", split)
        if not by_seeds and not split.is_one_user:
            check_shared("user", factors.user_ids, self.label, split.user_keys.ids, split.name)
        catalogue = split.catalogue
        check_shared("item", factors.item_ids, self.label, catalogue.items, split.name)
        with_vector = int(np.count_nonzero(catalogue.is_inside(catalogue.items.encode(factors.item_ids))))
        counts = {"items_without_vector": catalogue.size - with_vector}
        return BoundModel("factors", SharedRanker(_factor_ranker, self.load, by_seeds), counts)


@dataclass(frozen=True, kw_only=True, eq=False)
class PairFunction(Model):
    """A function of user ids and item ids, which returns a score for each pair."""

    load: Callable[[], Callable[..., Any]]  # A worker calls it again.

    @property
    def runs_code(self) -> bool:
        return True

    def bind(self, split: CodedSplit, folder_for: FolderFor) -> BoundModel:
        if "user" not in split.task.keys:
            raise wrong_form(self.label, "a function of users and items", split)
        return BoundModel("function", SharedRanker(_function_ranker, self.load))


@dataclass(frozen=True, kw_only=True, eq=False)
class BaselineModel(Model):
    """The baseline that its label names."""

    @property
    def needs(self) -> Needs:
        return Needs(baselines=frozenset([self.label]))

    @property
    def could_leak(self) -> bool:
        return False

    @property
    def runs_code(self) -> bool:
        return not is_built_in(BASELINES[self.label])

    def bind(self, split: CodedSplit, folder_for: FolderFor) -> BoundModel:
        baseline = BASELINES[self.label]
        return BoundModel("baseline", SharedRanker(_baseline_ranker, baseline), has_top=baseline.has_top)


def _key_of(factors: Factors, task: Task) -> str:
    return "user" if "user" in task.keys and len(factors.user_ids) else "seed"


def _factor_ranker(split: CodedSplit, load: Callable[[], Factors], by_seeds: bool) -> Ranker:
    from eval_core.ranking.scorers import FactorRanker  # Only scorers wait for Numba.

    return FactorRanker(load(), split.catalogue, by_seeds=by_seeds)


def _function_ranker(split: CodedSplit, load: Callable[[], Callable[..., Any]]) -> Ranker:
    from eval_core.ranking.scorers import FunctionRanker

    return FunctionRanker(load(), split.catalogue)


def _baseline_ranker(split: CodedSplit, baseline: type[Baseline]) -> Ranker:
    return baseline().ranker(split.catalogue, split.counted.get(baseline.name))
