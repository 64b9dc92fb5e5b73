"""Where a split comes from: a user's own tables, or a configuration's log."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.models import Declaration, Model, Needs
from eval_core.engine.scoring import Plan
from eval_core.metrics.segments import activity


@dataclass(frozen=True)
class UserLabels:
    rows: pl.DataFrame  # a row per user of a split: `user_id`, and a column per way of segmenting them
    counts: dict[str, int] = field(default_factory=dict)  # of what was left out

    @classmethod
    def by_activity(cls, split: CodedSplit) -> "UserLabels":
        return cls(split.users.select("user_id", activity(pl.col("history_items"))))


def needs_of(models: Sequence[Model], plan: Plan) -> Needs:
    """Return what a split must hold for these models to be measured so."""
    return Needs.of(models) | Needs(curve=plan.position_curve is not None)


class Origin(ABC):
    """The history that recipes train on, and the split that models are judged on."""

    @abstractmethod
    def split_for(self, models: Sequence[Model], plan: Plan) -> CodedSplit:
        """Return the split, with all that these trained models need."""

    @abstractmethod
    def history(self) -> pl.LazyFrame:
        """Return the events before the cutoff."""

    def train(self, recipe: Declaration) -> Path:
        """Train a recipe of the configuration, and return the file that holds its model."""
        raise NotImplementedError("Only a configuration declares recipes.")

    def user_labels(self, split: CodedSplit) -> UserLabels:
        return UserLabels.by_activity(split)
