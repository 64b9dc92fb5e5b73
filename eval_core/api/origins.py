"""Where a `Split` comes from: the user's own tables, or a configuration's log."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path

import polars as pl

from eval_core.api.options import Options
from eval_core.engine.models import Model
from eval_core.engine.split import CodedSplit
from eval_core.metrics.segments import activity
from eval_core.readers.inputs import Inputs
from eval_core.tasks.baselines import RESERVED


class Origin(ABC):
    inputs: Inputs
    defaults: Options
    usual_baselines: tuple[str, ...]
    possible_baselines: tuple[str, ...]
    has_catalogue: bool
    model_names: Collection[str] = ()  # of the models that it knows
    _split: CodedSplit | None = None

    def split(self, baselines: Collection[str] = (), *, contexts: bool = False) -> CodedSplit:
        """Return the split. It is cut again only if it lacks what these baselines, or a function of requests, need."""
        held = self._split
        if (
            held
            and {*baselines} <= {*held.rules.baselines, *RESERVED}
            and contexts <= bool(held.rules.context)
        ):
            return held
        earlier = held.rules.baselines if held else self.usual_baselines
        self._split = self._cut(
            {*earlier, *baselines}, contexts=contexts or bool(held and held.rules.context)
        )
        return self._split

    @abstractmethod
    def history(self) -> pl.LazyFrame: ...

    def labels(self, split: CodedSplit) -> pl.DataFrame:
        """Return a row per user, with a column for each way of segmenting them."""
        return split.users.select(activity(pl.col("history_items")))

    def needs(self, name: str) -> tuple[list[str], bool]:
        """Return the baselines that a known model falls back on, and whether it needs contexts."""
        raise KeyError(name)

    def read(self, name: str, split: CodedSplit, folder: Path) -> Model:
        """Return a known model."""
        raise KeyError(name)

    @abstractmethod
    def _cut(self, baselines: Collection[str], *, contexts: bool) -> CodedSplit: ...
